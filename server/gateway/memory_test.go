package gateway

import (
	"errors"
	"math"
	"testing"
)

func TestMemoryPlan(t *testing.T) {
	const unreadable = 0
	for name, c := range map[string]struct {
		flag, maxResult int64
		container       uint64
		want            memoryPlan
		fits            bool
	}{
		"no container":                  {container: unreadable, want: 1e9, fits: true},
		"a container with no limit":     {container: math.MaxUint64, want: 1e9, fits: true},
		"a smaller container":           {container: 256 << 20, want: 256 << 20},
		"a container that is too small": {container: 32 << 20, want: minMemory},
		"the flag, over the container":  {flag: 4e9, container: 256 << 20, want: 4e9, fits: true},
		"a raised --max-result":         {maxResult: 128 << 20, want: 2e9, fits: true},
		"that in a container":           {maxResult: 128 << 20, container: 1.5e9, want: 1.5e9},
		"that under the flag":           {maxResult: 128 << 20, flag: 1e9, want: 1e9},
	} {
		s := DefaultSettings()
		s.MaxMemory = c.flag
		s.MaxResult = max(s.MaxResult, c.maxResult)
		plan, err := planMemory(s, func() (uint64, error) {
			if c.container == unreadable {
				return 0, errors.New("there is no cgroup")
			}
			return c.container, nil
		})
		if err != nil || plan != c.want || plan.fitsLargestCall(s) != c.fits {
			t.Errorf("%s: the plan is %d (%v), and whether the largest call fits is %t", name, plan, err, plan.fitsLargestCall(s))
		}
	}
	_, err := planMemory(Settings{MaxMemory: 1 << 20}, nil)
	if err == nil || err.Error() != "--max-memory must be at least 96 MiB" {
		t.Errorf("too little memory gives %v", err)
	}
}
