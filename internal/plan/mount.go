package plan

import "path"

// MountKind is one way to put something into the sandbox's root.
type MountKind uint8

const (
	Bind    MountKind = iota // a host path
	Device                   // a host device node
	Tmpfs                    // an empty, private, writable folder
	Hide                     // something empty and unreadable
	Proc                     // the launch's own processes
	Devpts                   // the launch's own terminals
	Symlink                  // a link whose text is Source
	Text                     // a file whose content is Source
	Mirror                   // a link to each entry of Source, a folder of the new root, that Target lacks
	Script                   // a Text that can be run
	Overlay                  // the cache named Source, put together from CacheParts
	Cover                    // a link whose text is Source, over a file that stays as it is
)

// Mount is one step in building the root. Steps run in order.
type Mount struct {
	Kind     MountKind
	Source   string
	Target   string
	Writable bool
	Dir      bool
	Create   bool // Target lies in a folder of the launch's own, so it may be made
	Idmap    bool // the supervisor opens Source, and maps its owner to the launch's user
	Why      string
}

// Guards reports whether a step protects a path within a folder of the host's.
func (m Mount) Guards() bool {
	return !m.Create && (m.Kind == Hide || m.Kind == Cover || m.Kind == Bind && m.Source == m.Target)
}

// Spare names what the root holds to mount on a target that is or is not a folder,
// or is "" where that is the target itself.
func (m Mount) Spare(folder bool) string {
	switch {
	case m.Kind == Hide && folder:
		return "/.hidden-folder"
	case m.Kind == Hide:
		return "/.hidden"
	case m.Kind == Cover && !folder:
		return "/.cover" + path.Base(m.Source)
	}
	return ""
}

// Marker exists only inside a launch, in a root folder that nothing can write.
const Marker = "/.cordon"
