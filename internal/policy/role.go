package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cordon/internal/voice"
)

// Role rules come from a file's [roles] tables, and are no grants of their own.
const Role Kind = "role"

// MainRole is the conversation itself, and `cordon broker` without --role.
const MainRole = "main"

// Tool is one of the broker's capabilities.
type Tool string

const (
	Permissions   Tool = "permissions"
	Explain       Tool = "explain"
	RequestAccess Tool = "request_access"
	ListFolder    Tool = "list_folder"
	ReadFile      Tool = "read_file"
	WriteFile     Tool = "write_file"
	AppendFile    Tool = "append_file"
	DeleteFile    Tool = "delete_file"
)

// Tools lists every tool, in the order in which they are shown.
func Tools() []Tool {
	return []Tool{Permissions, Explain, RequestAccess, ListFolder, ReadFile, WriteFile, AppendFile, DeleteFile}
}

// ParseTool names the nearest tool when s is none.
func ParseTool(s string) (Tool, error) {
	if !slices.Contains(Tools(), Tool(s)) {
		return "", fmt.Errorf("unknown tool %.40q; did you mean %q?", s, voice.Nearest(s, Tools()))
	}
	return Tool(s), nil
}

// CheckRole accepts the names that subagents have, those of plugins included.
func CheckRole(name string) error {
	if name == "" || len(name) > 2*maxName || strings.Trim(name, nameCharacters+": ") != "" {
		return fmt.Errorf("%.80q is not a role's name, which is made of letters, digits, spaces and the signs in %q", name, "._-:")
	}
	return nil
}

// RoleTerms hold a role's table behind a pointer, so that terms can be compared.
type RoleTerms struct{ *RoleTable }

// RoleTable is what one file says about a role. What it leaves out is nil or zero.
type RoleTable struct {
	Tools     []Tool
	Folders   []string
	Rates     map[Tool]int // calls a minute; under "", for every other tool
	ResultKiB int
	Confirm   *bool
}

// Text returns the table's keys for a person to read, each after a space.
func (t RoleTable) Text() (text string) {
	if t.Tools != nil {
		text += fmt.Sprint(" tools=", t.Tools)
	}
	if t.Folders != nil {
		text += fmt.Sprint(" folders=", t.Folders)
	}
	for _, tool := range append([]Tool{""}, Tools()...) {
		if rate := t.Rates[tool]; rate > 0 {
			text += fmt.Sprintf(" %s=%d", strings.TrimSuffix("calls_per_minute."+string(tool), "."), rate)
		}
	}
	if t.ResultKiB > 0 {
		text += fmt.Sprint(" result_kib=", t.ResultKiB)
	}
	if t.Confirm != nil {
		text += fmt.Sprint(" confirm=", *t.Confirm)
	}
	return text
}

// Powers are what a role may do, with all layers taken together.
type Powers struct {
	Name string
	// Rule is the table that counts: the project's, else the user's, else the
	// administrator's, else the repository's. It is nil for a role that is not listed.
	Rule *Rule

	table, ceiling RoleTable
}

// Powers returns a role's. The administrator's table is a ceiling on the user's.
// The repository's counts only where there is no other, so an agent that cancels
// its trust can only lose by it.
func (p *Policy) Powers(role string) Powers {
	powers := Powers{Name: role}
	rank := func(r *Rule) int { return slices.Index([]Layer{Repository, System, User, Project}, r.Source.Layer) }
	for _, r := range p.Of(Role) {
		if r.Name != role {
			continue
		}
		if r.Source.Layer == System {
			powers.ceiling = *r.Terms().Role.RoleTable
		}
		if powers.Rule == nil || rank(r) > rank(powers.Rule) {
			powers.Rule, powers.table = r, *r.Terms().Role.RoleTable
		}
	}
	return powers
}

// May reports whether the role has a tool. The least that any has is to learn why it was refused.
func (w Powers) May(tool Tool) bool {
	if tool == Permissions || tool == Explain {
		return true
	}
	own := slices.Contains(w.table.Tools, tool) || w.table.Tools == nil && w.Name == MainRole
	return own && admits(w.ceiling.Tools, tool)
}

// Reaches reports whether the role may use a named folder, if that is granted.
func (w Powers) Reaches(folder string) bool {
	return admits(w.table.Folders, folder) && admits(w.ceiling.Folders, folder)
}

func admits[T comparable](list []T, item T) bool { return list == nil || slices.Contains(list, item) }

// Rate returns how many calls of a tool the role may make in a minute.
func (w Powers) Rate(tool Tool, byDefault int) int {
	of := func(t RoleTable) int { return cmp.Or(t.Rates[tool], t.Rates[""]) }
	return capped(cmp.Or(of(w.table), byDefault), of(w.ceiling))
}

// ResultKiB returns the size of a page.
func (w Powers) ResultKiB(byDefault int) int {
	return capped(cmp.Or(w.table.ResultKiB, byDefault), w.ceiling.ResultKiB)
}

func capped(n, ceiling int) int { return min(n, cmp.Or(ceiling, n)) }

// Confirms reports whether the user is asked before a file is replaced or deleted.
func (w Powers) Confirms() bool {
	return w.table.Confirm == nil || *w.table.Confirm || w.ceiling.Confirm != nil && *w.ceiling.Confirm
}
