// A button with data-passkey first asks the server what must be signed, has the browser do that, and then sends its form.

const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
const encode = (buffer) =>
  btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
const decodeIDs = (descriptors = []) => descriptors.map((descriptor) => ({ ...descriptor, id: decode(descriptor.id) }));

// The browsers' own toJSON is recent, and some password managers return credentials without it.
function serialize(credential, response) {
  return JSON.stringify({
    id: credential.id,
    rawId: encode(credential.rawId),
    type: credential.type,
    response: { clientDataJSON: encode(credential.response.clientDataJSON), ...response },
  });
}

async function create(options) {
  const credential = await navigator.credentials.create({
    publicKey: {
      ...options,
      challenge: decode(options.challenge),
      user: { ...options.user, id: decode(options.user.id) },
      excludeCredentials: decodeIDs(options.excludeCredentials),
    },
  });
  const { response } = credential;
  return serialize(credential, { attestationObject: encode(response.attestationObject), transports: response.getTransports?.() });
}

async function sign(options) {
  const credential = await navigator.credentials.get({
    publicKey: { ...options, challenge: decode(options.challenge), allowCredentials: decodeIDs(options.allowCredentials) },
  });
  const { authenticatorData, signature, userHandle } = credential.response;
  return serialize(credential, {
    authenticatorData: encode(authenticatorData),
    signature: encode(signature),
    userHandle: userHandle ? encode(userHandle) : undefined,
  });
}

// nextPrompt returns nothing if no more is needed, or if the server refuses. Sending the form then shows why.
async function nextPrompt(form, button, answers) {
  const body = new URLSearchParams({ prompt: "on", ...answers });
  for (const [name, value] of new FormData(form, button)) {
    // A browser sends a form's line ends in this way, and what is signed must be what is sent.
    if (name !== "once") body.append(name, value.replace(/\r\n?|\n/g, "\r\n"));
  }
  const reply = await fetch(form.getAttribute("action"), { method: "POST", body, redirect: "manual" });
  if (reply.status !== 200) return undefined;
  const prompt = await reply.json();
  if (prompt.origin !== location.origin) throw new Error(`Passkeys work only at ${prompt.origin}, so open this page there.`);
  if (!window.PublicKeyCredential) throw new Error("This browser has no passkeys, so open this page in another.");
  return prompt;
}

async function gatherAnswers(form, button) {
  const answers = {};
  let prompt = await nextPrompt(form, button, answers);
  if (prompt?.create) {
    answers.passkey_created = await create(prompt.create);
    prompt = await nextPrompt(form, button, answers);
  }
  if (prompt?.get) answers.passkey_answer = await sign(prompt.get);
  return answers;
}

const reasons = {
  NotAllowedError: "The passkey’s prompt was closed or timed out, or this device has none of your passkeys.",
  InvalidStateError: "That device has one of your passkeys already, so choose another.",
  TypeError: "Gatehouse could not be reached.",
};

function showFailure(button, failure) {
  const notice = Object.assign(document.createElement("p"), { id: "passkey-error", className: "notice bad", role: "alert" });
  notice.textContent = `Nothing was done. ${reasons[failure.name] ?? failure.message}`;
  (button.closest(".actions, .pager, .rows") ?? button).before(notice);
  notice.scrollIntoView({ block: "center" });
}

// send submits the form with the answers, which stay in it no longer than that takes.
let sending = false;
function send(form, button, answers) {
  const fields = Object.entries(answers).map(([name, value]) => Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  form.append(...fields);
  sending = true;
  form.requestSubmit(button);
  sending = false;
  for (const field of fields) field.remove();
}

let busy = false;
async function confirmAndSend(event) {
  const { target: form, submitter: button } = event;
  if (sending || !button?.matches("[data-passkey]")) return;
  event.preventDefault();
  event.stopPropagation(); // Other scripts must not take the form as sent.
  if (busy) return;
  busy = true;
  document.getElementById("passkey-error")?.remove();
  try {
    send(form, button, await gatherAnswers(form, button));
  } catch (failure) {
    showFailure(button, failure);
  }
  busy = false;
}
addEventListener("submit", confirmAndSend, { capture: true });
