package snapshot

import "fmt"

// Omitted is what a snapshot should hold by its rules, and does not.
type Omitted struct {
	Count   int    `json:"count"` // files, and folders that could not be listed
	Bytes   Size   `json:"bytes"`
	Largest string `json:"largest"`
	Why     string `json:"why"` // the largest one is
}

// why says what keeps a node out of a snapshot, unless that is by rule.
func (n *node) why() string {
	switch {
	case n.partial:
		return "past the limits on entries and depth"
	case n.gap == unreadable:
		return "unreadable"
	case n.gap == tooLarge:
		return "over an eighth of the size limit"
	case n.gap == pastLimit:
		return "past the size limit"
	case n.gap == diskFull:
		return "too much for the free disk space"
	}
	return ""
}

func omittedIn(top *node, p Project) (o Omitted) {
	largest := int64(-1)
	top.walk("", func(dir string, n *node) {
		if why := n.why(); why != "" {
			o.Count, o.Bytes = o.Count+1, o.Bytes+Size(min(n.size, int64(maxLimit)))
			if n.size > largest {
				largest, o.Largest, o.Why = n.size, p.shown(join(dir, n.name)), why
			}
		}
	})
	return o
}

func (o Omitted) String() string {
	if o.Count == 1 {
		return fmt.Sprintf("%s (%s), which is %s", o.Largest, o.Bytes, o.Why)
	}
	return fmt.Sprintf("%d files (%s) such as %s, which is %s", o.Count, o.Bytes, o.Largest, o.Why)
}
