package hsa

import "testing"

func TestRequiredGroupSize(t *testing.T) {
	for _, c := range []struct {
		groups, size uint32
		want         bool
	}{{4, 256, true}, {1, 9, true}, {2, 9, false}, {1, 512, false}} {
		s := Shape{Groups: [3]uint32{c.groups, 1, 1}, GroupSize: [3]uint32{c.size, 1, 1}}
		if got := s.hasGroupsOf([3]uint32{256, 1, 1}); got != c.want {
			t.Errorf("%d groups of %d: got %v", c.groups, c.size, got)
		}
	}
}
