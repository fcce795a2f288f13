package identity

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/pathcheck"
)

const maxChain = 8

// Inspect reads a program, and whatever it leads to if it is a wrapper.
func (r Registry) Inspect(found pathcheck.Found) (*Build, error) {
	w := walk{Registry: r}
	if err := w.add(found); err != nil {
		return nil, err
	}
	// A launch starts the first file by its resolved path, so that is its $0.
	for self := found.Place.Path; w.last().Format == Script && !w.installed.Script; self = w.last().Path {
		if !w.follow(self) {
			break
		}
	}
	end := w.last()
	b := &Build{Chain: w.chain, exposed: w.exposed != "", Evidence: Evidence{
		Path: found.Path, Resolved: end.Resolved, Kind: w.installed.Kind, Version: cmp.Or(w.installed.version, end.Version),
		SHA256: end.SHA256, Signer: r.signer(end.Content),
	}}
	if w.operand != "" && !w.vendors && !b.Signer.Verified {
		w.doubt(end, fmt.Errorf("it is given %s, which it may run", w.operand))
	}
	b.Via = w.via()
	b.Groups, b.Limit = w.groups(b)
	return b, nil
}

// walk follows one chain.
type walk struct {
	Registry
	resolver  host.Resolver
	chain     []File
	installed installation // of the last file
	vendors   bool         // the last file is in a vendor's layout
	exposed   string       // the first path that a sandbox could have written or steered
	doubted   string       // the first reason to think that the chain is not the whole story
	operand   string       // an argument from a wrapper that is not an option
}

func (w *walk) last() File { return w.chain[len(w.chain)-1] }

func (w *walk) doubt(file File, why error) {
	w.doubted = cmp.Or(w.doubted, fmt.Sprintf("cannot tell what %s leads to: %v", w.Dirs.Short(file.Resolved), why))
}

// writable also counts the projects' private homes, which carry no mark.
func (w *walk) writable(place host.Place) bool {
	homes, err := w.resolver.Resolve(w.Dirs.State)
	inHomes := func(link host.Link) bool { return policy.Within(link.Path, homes.Path) }
	return err != nil || policy.Within(place.Path, homes.Path) || slices.ContainsFunc(place.Links, inHomes) ||
		w.Dirs.WasWritable(place.Path) || w.Dirs.Steerable(place)
}

func (w *walk) add(found pathcheck.Found) (err error) {
	file := File{Path: found.Path, Resolved: found.Place.Path}
	for _, link := range found.Place.Links {
		file.Links = append(file.Links, Link(link))
	}
	exposed := w.writable(found.Place)
	if file.Content, file.Stamp, err = w.read(file.Resolved, exposed); err != nil {
		return err
	}
	if exposed {
		w.exposed = cmp.Or(w.exposed, found.Path)
	}
	w.chain = append(w.chain, file)
	w.installed, w.vendors = w.Vendor.installation(file.Resolved)
	return nil
}

// follow adds what the last file leads to, and reports whether there is such a
// thing. A wrapper that is only partly understood still has its likely target
// added, since holding an approval to more bytes can only narrow it.
func (w *walk) follow(self string) bool {
	file := w.last()
	lead := readWrapper(file.script, self, w.Dirs.Home)
	if lead.doubt != nil {
		w.doubt(file, lead.doubt)
	}
	if lead.shell != "" {
		if place, err := w.resolver.Resolve(lead.shell); err != nil || w.writable(place) {
			w.doubt(file, fmt.Errorf("a sandbox could have written its shell, %s", lead.shell))
		}
	}
	if lead.target == "" {
		return false
	}
	w.operand = cmp.Or(w.operand, lead.operand)
	place, err := w.resolver.Resolve(lead.target)
	switch {
	case err != nil:
	case !place.Exists || !place.Mode.IsRegular():
		err = fmt.Errorf("%s is not a program", lead.target)
	case slices.ContainsFunc(w.chain, func(f File) bool { return f.Resolved == place.Path }):
		err = errors.New("it goes round in a loop")
	case len(w.chain) == maxChain:
		err = fmt.Errorf("the chain is longer than %d files", maxChain)
	default:
		err = w.add(pathcheck.Found{Path: lead.target, Place: place})
	}
	if err != nil {
		w.doubt(file, err)
	}
	return err == nil
}

// via digests the wrappers. One that is not understood may act on where it lies,
// so the same bytes in another place are another build.
func (w *walk) via() string {
	if len(w.chain) == 1 && w.doubted == "" {
		return ""
	}
	sum := sha256.New()
	for i, file := range w.chain {
		if i < len(w.chain)-1 {
			fmt.Fprintf(sum, "%s\x00", file.SHA256)
		}
		if w.doubted != "" {
			fmt.Fprintf(sum, "%s\x00", file.Resolved)
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// unchanged reports an error if a file of the chain is no longer the one that was read.
func (b *Build) unchanged() error {
	for _, file := range b.Chain {
		if host.StampOf(file.Path) != file.Stamp {
			return errChanged(file.Path)
		}
	}
	return nil
}
