package conformance

import (
	"encoding/json"
	"fmt"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// drawnInOrder is a script that says whether, in the element that a selector finds, some texts are drawn from left to right on one row.
const drawnInOrder = `((selector, parts) => {
	const walker = document.createTreeWalker(document.querySelector(selector), NodeFilter.SHOW_TEXT);
	const places = [];
	let text = "";
	while (walker.nextNode()) {
		for (let i = 0; i < walker.currentNode.length; i++) places.push([walker.currentNode, i]);
		text += walker.currentNode.data;
	}
	const boxes = parts.map(part => {
		const [node, i] = places[text.indexOf(part)];
		const range = new Range();
		range.setStart(node, i);
		range.setEnd(node, i + 1);
		return range.getClientRects()[0];
	});
	return boxes.every((box, i) => i == 0 || boxes[i-1].left < box.left && Math.abs(boxes[i-1].top - box.top) < 8);
})(%q, %s)`

func TestRightToLeftTextIsDrawnInOrderInChromium(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	held := hold(s.client, `{"מפתח":"ערך","text":"שלום דנה!\r\n`+
		`Gatehouse را `+"می\u200cخواهم"+` امروز\r\n`+
		`חייגו +972 55 8888 עכשיו\r\n`+
		`כתבו אל 463@example.org היום\r\n`+
		`From דוד to משה today\r\n`+
		`https://אתר.קום/נתיב"}`)
	b := harness.NewBrowser(t)
	b.Open(held.ApprovalURL)
	b.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
	equal(t, "the marks", b.Script("document.querySelectorAll('main mark').length"), "0")
	// No line may wrap, since only what is on one row has an order from left to right.
	b.Script("document.querySelector('details:has(#exact)').open = true")
	b.Script("document.getElementById('exact').style.whiteSpace = 'pre'")

	drawn := func(selector string, parts ...string) {
		t.Helper()
		list, err := json.Marshal(parts)
		gatewaytest.Check(t, err)
		equal(
			t,
			fmt.Sprintf("that %s has %q from left to right", selector, parts),
			b.Script(fmt.Sprintf(drawnInOrder, selector, list)),
			"true",
		)
	}
	for _, selector := range []string{".value", "#exact"} {
		drawn(selector, "!", "דנה", "שלום")
		drawn(selector, "امروز", "خواهم", "را", "Gatehouse")
		drawn(selector, "עכשיו", "+", "972", "55", "8888", "חייגו")
		drawn(selector, "היום", "463", "@", "example", "org", "כתבו")
		drawn(selector, "From", "דוד", "to ", "משה", "today")
		drawn(selector, "https", "אתר", "קום", "נתיב")
	}
	drawn("#exact", "{", "מפתח", ":", "ערך", "text", "שלום", "Gatehouse", "}")
}
