package broker

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cordon/internal/policy"
	"cordon/internal/voice"
)

const maxRemembered = 8

func (b *Broker) remember(refusal string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refusals = append(slices.DeleteFunc(b.refusals, func(old string) bool { return old == refusal }), refusal)
	b.refusals = b.refusals[max(len(b.refusals)-maxRemembered, 0):]
}

func (c *call) explain() ([]string, error) {
	if c.args.Kind == "" && c.args.Value == "" {
		c.mu.Lock()
		lines := slices.Clone(c.refusals)
		c.mu.Unlock()
		if lines = append(c.site.Refusals(), lines...); len(lines) == 0 {
			lines = []string{"nothing has been refused. A file that is not shared looks as if it did not exist: give kind read and its path to find out."}
		}
		return c.linePage(lines, voice.Printable)
	}
	if c.args.Kind == "" || c.args.Value == "" {
		return nil, errors.New("explain takes both a kind and a value, or neither")
	}
	v, err := c.value()
	if err != nil {
		return nil, err
	}
	what, verdict := fmt.Sprint(v.Kind, " ", v), c.decide(v)
	switch {
	case v.Kind == policy.Folder:
		return []string{c.explainFolder(v.Name)}, nil
	case verdict.Allowed:
		return []string{"allowed: " + what + ", " + origin(verdict.Rule)}, nil
	case !verdict.Grantable():
		return []string{"refused: " + forAgent(denied(what, verdict.Rule))}, nil
	}
	why, way := "nothing grants "+what, "ask the user to run: "+v.Command("allow")
	if verdict.Rule != nil {
		why = what + " is closed by default: " + verdict.Rule.Source.Why
	}
	switch {
	case v.Kind == policy.Key || v.Kind == policy.Token:
		way += " --host HOST"
	case !c.powers.May(policy.RequestAccess):
	case v.Kind == policy.Read || v.Kind == policy.Write:
		way = "call request_access with kind folder and NAME=PATH, which works at once, or for the next launch " + way
	default:
		way = "call request_access, or " + way
	}
	return []string{"refused: " + forAgent(voice.Advise(errors.New(why), way))}, nil
}

func (c *call) explainFolder(name string) string {
	grant, err := c.grantFor(name, policy.Read)
	c.rule = nil // explaining a grant is no use of it
	if err != nil {
		return "refused: " + forAgent(err)
	}
	if err := Check(c.dirs, grant); err != nil {
		return "refused: " + forAgent(unusable(grant, err))
	}
	return "allowed: " + c.folderLine(name)
}

func (c *call) folderLine(name string) string {
	read, write := Grant(c.policy, name, policy.Read), Grant(c.policy, name, policy.Write)
	switch {
	case !write.Allowed:
		return "folder " + name + ", to read, " + origin(read.Rule)
	case write.Rule != read.Rule:
		return "folder " + name + ", to read, " + origin(read.Rule) + "; to write, " + origin(write.Rule)
	}
	return "folder " + name + ", to read and write, " + origin(write.Rule)
}

func origin(r *policy.Rule) string {
	text := "from the " + string(r.Source.Layer) + " policy"
	if r.Source.File == "" {
		text = r.Source.Why
	}
	if !r.Until.IsZero() {
		text += ", until " + r.Until.Format(time.RFC3339)
	}
	return text
}

// permissions leaves out denies and the terms of credentials, which hold the host's paths and commands.
func (c *call) permissions() ([]string, error) {
	var tools []string
	for _, tool := range policy.Tools() {
		if c.powers.May(tool) {
			tools = append(tools, string(tool))
		}
	}
	var folders, others []string
	for i := range c.policy.Rules {
		switch r := &c.policy.Rules[i]; {
		case r.Deny || r.Kind == policy.Role || r.Source.Layer == policy.Default && !r.Kind.Network():
		case r.Kind == policy.Folder:
			if c.powers.Reaches(r.Name) && Grant(c.policy, r.Name, policy.Read).Rule == r {
				folders = append(folders, c.folderLine(r.Name))
			}
		case !c.policy.Decide(r.Value).Allowed:
		case r.Terms().Server.Kind != "":
			others = append(others, fmt.Sprintf("%s %s for %s, %s", r.Kind, r.Value, r.Terms().Server, origin(r)))
		default:
			others = append(others, fmt.Sprintf("%s %s, %s", r.Kind, r.Value, origin(r)))
		}
	}
	if folders == nil {
		folders = []string{"no folder is granted by name"}
	}
	role := fmt.Sprintf("role %s, with the tools %s", c.role, strings.Join(tools, ", "))
	return c.linePage(slices.Concat([]string{role}, folders, others), voice.Printable)
}

// Briefing tells the model of the broker when a conversation starts.
func Briefing(p *policy.Policy) []string {
	lines := []string{"if a host or a folder that the task needs is refused, ask the user with the request_access tool of the MCP server cordon"}
	var names []string
	for _, r := range p.Of(policy.Folder) {
		if Grant(p, r.Name, policy.Read).Rule == r && !r.Deny && len(names) < maxRemembered {
			names = append(names, r.Name)
		}
	}
	if names != nil {
		lines = append(lines, "its list_folder and read_file tools reach folders that the user has shared by name, such as: "+strings.Join(names, ", "))
	}
	return lines
}
