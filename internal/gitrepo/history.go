package gitrepo

import (
	"cmp"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
)

const maxCommits = 2000

// Change is a text that would be recorded, with the versions that it replaces.
type Change struct {
	Path  string // or a description, for a commit's message
	Text  string
	Older []string
}

type commit struct {
	tree      hash
	parents   []hash
	time      int64
	message   string
	published bool
}

// commit follows tags. A missing commit is an empty one.
func (r *Repo) commit(id hash) *commit {
	c := &commit{}
	for range 4 {
		kind, content := r.object(id, 0)
		header, message, _ := strings.Cut(string(content), "\n\n")
		for line := range strings.SplitSeq(header, "\n") {
			switch key, value, _ := strings.Cut(line, " "); key {
			case "object":
				id = r.parseHash(value)
			case "tree":
				c.tree = r.parseHash(value)
			case "parent":
				c.parents = append(c.parents, r.parseHash(value))
			case "committer":
				if words := strings.Fields(value); len(words) > 1 {
					c.time, _ = strconv.ParseInt(words[len(words)-2], 10, 64)
				}
			}
		}
		if c.message += message; kind != tagKind {
			break
		}
	}
	return c
}

// Unpublished yields what the commits behind some names add to those that
// remote-tracking branches hold. A name such as refs/heads/* means all in there.
func (r *Repo) Unpublished(names []string) iter.Seq[Change] {
	var tips []hash
	for _, name := range names {
		if dir, all := strings.CutSuffix(name, "/*"); all {
			tips = append(tips, r.refsUnder(dir)...)
		} else {
			tips = append(tips, r.resolve(name))
		}
	}
	return func(yield func(Change) bool) {
		for _, c := range r.newCommits(tips) {
			var older []hash
			for _, parent := range c.parents {
				older = append(older, r.commit(parent).tree)
			}
			if !yield(Change{Path: "a commit message", Text: c.message}) || !r.compare("", c.tree, older, yield) {
				return
			}
		}
	}
}

// newCommits walks from the newest commit down, as git does, until only published ones are left.
func (r *Repo) newCommits(tips []hash) (found []*commit) {
	seen := map[hash]*commit{}
	var queue []*commit // oldest first
	var add func(id hash, published bool)
	add = func(id hash, published bool) {
		c := seen[id]
		switch {
		case c == nil && len(seen) < 4*maxCommits:
			c = r.commit(id)
			seen[id], c.published = c, published
			at, _ := slices.BinarySearchFunc(queue, c, func(a, b *commit) int { return cmp.Compare(a.time, b.time) })
			queue = slices.Insert(queue, at, c)
		case c != nil && published && !c.published:
			c.published = true
			for _, parent := range c.parents {
				add(parent, true)
			}
		}
	}
	for _, tip := range tips {
		add(tip, false)
	}
	for _, tip := range r.refsUnder("refs/remotes") {
		add(tip, true)
	}
	// Commits of the same second come in no order, so the walk goes on past the oldest one found.
	pending := func(c *commit) bool { return !c.published || len(found) > 0 && c.time >= found[len(found)-1].time }
	for len(found) < maxCommits && slices.ContainsFunc(queue, pending) {
		c := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		for _, parent := range c.parents {
			add(parent, c.published)
		}
		if !c.published {
			found = append(found, c)
		}
	}
	return slices.DeleteFunc(found, func(c *commit) bool { return c.published })
}

// compare yields the files of a tree that none of the older trees has.
func (r *Repo) compare(dir string, id hash, older []hash, yield func(Change) bool) bool {
	for name, entry := range r.tree(id) {
		var before []hash
		for _, old := range older {
			before = append(before, r.tree(old)[name].id)
		}
		switch file := path.Join(dir, name); {
		case r.exhausted():
			return false
		case slices.Contains(before, entry.id) || strings.Count(file, "/") > maxTreeDepth:
		case entry.dir && !r.compare(file, entry.id, before, yield):
			return false
		case !entry.dir && !yield(r.change(file, r.blob(entry.id), before...)):
			return false
		}
	}
	return true
}

func (r *Repo) change(file, text string, before ...hash) Change {
	c := Change{Path: file, Text: text}
	for _, id := range before {
		c.Older = append(c.Older, r.blob(id))
	}
	if r.exhausted() {
		c.Text = "" // without the older versions, all of it would look new
	}
	return c
}
