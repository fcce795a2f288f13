// Package render compiles a plan into what an operating system loads. It is
// pure and builds everywhere, so what `cordon render-profile` prints is what a
// launch uses.
package render

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/plan"
)

// Mounts returns the steps that build a launch's root from nothing.
func Mounts(p *plan.Plan) []plan.Mount {
	r := root{plan: p, shared: accessTree{}}
	r.private()
	for _, entry := range p.Paths {
		r.share(entry)
	}
	for _, dir := range p.Fresh {
		r.own(plan.Mount{Kind: plan.Tmpfs, Target: dir, Dir: true, Writable: true, Why: "this launch's alone"})
	}
	for _, link := range p.Links {
		if _, access := r.shared.enclosing(link.Path); access == plan.None && !r.sealed(link.Path) {
			r.own(plan.Mount{Kind: plan.Symlink, Source: link.Target, Target: link.Path})
		}
	}
	r.caches()
	r.etc()
	return r.mounts
}

type root struct {
	plan   *plan.Plan
	mounts []plan.Mount
	shared accessTree // mount points so far, by host path
}

func (r *root) own(m plan.Mount) {
	m.Create = true
	r.mounts = append(r.mounts, m)
}

func (r *root) private() {
	r.own(plan.Mount{Kind: plan.Proc, Target: "/proc", Dir: true})
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		r.own(plan.Mount{Kind: plan.Device, Source: "/dev/" + name, Target: "/dev/" + name})
	}
	if r.plan.Terminal != "" {
		r.own(plan.Mount{Kind: plan.Device, Source: r.plan.Terminal, Target: "/dev/console", Why: "your terminal"})
	}
	r.own(plan.Mount{Kind: plan.Devpts, Target: "/dev/pts", Dir: true})
	for _, dir := range []string{"/dev/shm", "/tmp", "/var/tmp", "/run"} {
		r.own(plan.Mount{Kind: plan.Tmpfs, Target: dir, Dir: true, Writable: true})
	}
	for _, link := range []plan.Link{
		{Path: "/dev/ptmx", Target: "pts/ptmx"},
		{Path: "/dev/fd", Target: "/proc/self/fd"},
		{Path: "/dev/stdin", Target: "fd/0"},
		{Path: "/dev/stdout", Target: "fd/1"},
		{Path: "/dev/stderr", Target: "fd/2"},
		{Path: "/var/run", Target: "../run"},
	} {
		r.own(plan.Mount{Kind: plan.Symlink, Source: link.Target, Target: link.Path})
	}
	for _, file := range [][2]string{{plan.HookName, r.plan.Guard.Program}, {plan.GuardSocket, r.plan.Guard.Socket}} {
		r.own(plan.Mount{Kind: plan.Bind, Source: file[1], Target: path.Join(r.plan.GuardDir(), file[0]), Idmap: r.plan.User.StandsInForRoot, Why: "the guard"})
	}
	for _, tool := range r.plan.Tools {
		r.own(plan.Mount{Kind: plan.Script, Source: tool.Content, Target: path.Join(r.plan.ToolDir(), tool.Name)})
	}
	r.own(plan.Mount{Kind: plan.Text, Target: plan.Marker, Source: string(r.plan.Engine) + "\n"})
}

// accessTree holds the paths at which access changes.
type accessTree map[string]plan.Access

// enclosing returns the nearest of them above a path, and its access.
func (t accessTree) enclosing(p string) (string, plan.Access) {
	for p != "/" {
		p = path.Dir(p)
		if access, ok := t[p]; ok {
			return p, access
		}
	}
	return "", plan.None
}

// sealed reports whether a mount already stands at p.
func (r *root) sealed(p string) bool {
	_, ok := r.shared[p]
	return ok
}

func (r *root) share(entry plan.Path) {
	parent, inherited := r.shared.enclosing(entry.Path)
	if entry.Path == r.plan.Home {
		r.add(plan.Mount{Kind: plan.Bind, Source: r.plan.PrivateHome, Writable: true, Idmap: r.plan.User.StandsInForRoot}, entry, inherited)
		return
	}
	if entry.Access == inherited && (!entry.Pinned || inherited != plan.Write) {
		return
	}
	if inherited == plan.Write && !entry.Loose {
		// Only a mount point cannot be renamed, and a renamed parent takes its protected child along.
		var between []string
		for dir := path.Dir(entry.Path); dir != parent; dir = path.Dir(dir) {
			between = append(between, dir)
		}
		for _, dir := range slices.Backward(between) {
			r.bind(plan.Path{Path: dir, Access: plan.Write, Dir: true, Why: "holds a protected path"}, inherited)
		}
	}
	switch {
	case entry.Access == plan.None:
		r.add(plan.Mount{Kind: plan.Hide}, entry, inherited)
	case entry.StandIn != "":
		r.add(plan.Mount{Kind: plan.Cover, Source: entry.StandIn}, entry, inherited)
	default:
		r.bind(entry, inherited)
	}
}

func (r *root) bind(entry plan.Path, inherited plan.Access) {
	idmap := r.plan.User.StandsInForRoot && !entry.System
	r.add(plan.Mount{Kind: plan.Bind, Source: entry.Path, Writable: entry.Access == plan.Write, Idmap: idmap}, entry, inherited)
}

func (r *root) add(m plan.Mount, entry plan.Path, inherited plan.Access) {
	m.Target, m.Dir, m.Why, m.Create = entry.Path, entry.Dir, entry.Why, inherited == plan.None
	if m.Target == "/etc" || strings.HasPrefix(m.Target, "/etc/") {
		m.Target = hostEtc + m.Target[len("/etc"):]
	}
	r.shared[entry.Path] = entry.Access
	r.mounts = append(r.mounts, m)
}

// mountText prints steps for a person, one to a line.
func mountText(mounts []plan.Mount) string {
	var out strings.Builder
	out.WriteString("# The root starts empty and ends read-only. Steps run in this order.\n")
	for _, m := range mounts {
		verb := [...]string{"read", "device", "tmpfs", "hide", "proc", "devpts", "link", "generate", "mirror", "script", "overlay", "cover"}[m.Kind]
		if m.Kind == plan.Bind && m.Writable {
			verb = "write"
		}
		fmt.Fprintf(&out, "%-8s %s", verb, field(m.Target))
		if m.Source != "" && m.Source != m.Target {
			out.WriteString(" <- " + field(m.Source))
		}
		if m.Idmap {
			out.WriteString(" idmapped")
		}
		if m.Why != "" {
			out.WriteString("  # " + strings.Trim(strconv.QuoteToGraphic(m.Why), `"`))
		}
		out.WriteByte('\n')
	}
	return out.String()
}

func field(s string) string {
	if quoted := strconv.QuoteToGraphic(s); strings.ContainsAny(s, " #") || quoted != `"`+s+`"` {
		return quoted
	}
	return s
}
