package snapshot

import (
	"path/filepath"
	"strings"
)

const (
	maxPackedRefs = 64 << 20
	maxLine       = 4096
)

// view reads the git folders of a tree.
type view struct {
	top  *node
	read func(path string, limit int64) string // "" for what is not a file
}

func (v view) line(path string) string { return strings.TrimSpace(v.read(path, maxLine)) }

func (v view) packed(gitDir string) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(v.read(gitDir+"/packed-refs", maxPackedRefs)) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "refs/") {
			refs[name] = id
		}
	}
	return refs
}

// refs returns HEAD and all references, as their files spell them.
func (v view) refs(gitDir string) map[string]string {
	refs := v.packed(gitDir)
	v.top.find(gitDir+"/refs").walk("refs", func(dir string, n *node) {
		if name := join(dir, n.name); n.holds(file) {
			refs[name] = v.line(gitDir + "/" + name)
		}
	})
	refs["HEAD"] = v.line(gitDir + "/HEAD")
	return refs
}

// spareOtherWorktrees keeps an undo to its own worktree: the others keep their
// index, HEAD and current branch. What was destroyed of them is put back.
func (p *plan) spareOtherWorktrees(then, now view) {
	common := workArea + "/.git"
	if p.GitDir != "" {
		common = gitArea
	}
	var others []string // their git folders
	linked := false
	for want, have := range pairs(p.want.find(common+"/worktrees"), p.have.find(common+"/worktrees")) {
		var dir, back string
		if want.exists() {
			dir = common + "/worktrees/" + want.name
			back = then.line(dir + "/gitdir")
		} else if have.exists() {
			dir = common + "/worktrees/" + have.name
			back = now.line(dir + "/gitdir")
		}
		if back == "" {
			continue
		}
		if !filepath.IsAbs(back) {
			back = filepath.Join(p.abs(dir), back)
		}
		switch path := p.pathOf(back); {
		case p.want.find(path).holds(file) || p.have.find(path).holds(file): // its files are part of this undo
			linked = linked || path == workArea+"/.git"
		case have.child("HEAD").exists():
			p.foreign[dir], others = true, append(others, dir)
		case !stillThere(back):
			p.foreign[dir] = true
		}
	}
	if linked && p.have.find(common+"/HEAD").exists() {
		p.spareMain(common)
		if filepath.Base(p.GitDir) == ".git" { // a bare repository has no branch checked out
			others = append(others, common)
		}
	}
	if len(others) > 0 {
		p.spareBranches(common, others, then, now)
	}
}

// spareMain marks what the main work tree has to itself in the folder that all share.
func (p *plan) spareMain(common string) {
	for _, side := range []*node{p.want, p.have} {
		for _, n := range side.find(common).entries() {
			switch n.name {
			case "objects", "lfs", "refs", "packed-refs", "reftable", "logs", "worktrees", "shallow", "info", "rr-cache", "config", "hooks", "description", "branches", "remotes":
			default:
				p.foreign[common+"/"+n.name] = true
			}
		}
	}
	for _, name := range []string{"logs/HEAD", "refs/bisect", "refs/worktree", "refs/rewritten", "info/sparse-checkout"} {
		p.foreign[common+"/"+name] = true
	}
}

func (p *plan) spareBranches(common string, others []string, then, now view) {
	if table := common + "/reftable"; p.have.find(table + "/tables.list").exists() {
		if p.foreign[table] = true; then.line(table+"/tables.list") != now.line(table+"/tables.list") {
			p.remarks = append(p.remarks, remark{Left, table, "it holds the branches of other worktrees too"})
		}
		return
	}
	packedThen, packedNow := then.packed(common), now.packed(common)
	for _, dir := range others {
		branch, ok := strings.CutPrefix(now.line(dir+"/HEAD"), "ref: ")
		if !ok || !strings.HasPrefix(branch, "refs/heads/") || filepath.Clean(branch) != branch {
			continue
		}
		path, id := common+"/"+branch, packedNow[branch]
		loose := p.have.find(path).exists()
		if !loose && (id == "" || id == packedThen[branch]) {
			continue // deleted, and not moved
		}
		p.foreign[path], p.foreign[common+"/logs/"+branch] = true, true
		if !loose {
			p.steps = append(p.steps, step{holdBranch, path, &node{kind: file, role: gitState, mode: 0o644, text: id + "\n"}, nil})
		}
	}
}
