package main

import (
	"slices"
	"strings"
	"time"

	"cordon/internal/audit"
	"cordon/internal/broker"
	"cordon/internal/launch"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

func useText(last time.Time) string {
	if last.IsZero() {
		return "not used here"
	}
	return "last used " + last.Local().Format(time.DateTime)
}

// removal says how a rule is taken away, or "" for one that is in no file.
func removal(rule policy.Rule) string {
	layer, written := rule.Source.Layer, rule.Written()
	switch {
	case rule.Source.File == "":
		return ""
	case rule.Deny || !slices.Contains(policy.Kinds(), rule.Kind) || layer != policy.User && layer != policy.Project:
		return "edit " + rule.Source.File
	case written.Kind == policy.Folder:
		written.Path = ""
	}
	command := written.Command("revoke")
	if server := rule.Terms().Server; server.Kind != "" && rule.Source.Preset == "" {
		command += " --host " + voice.Word(server.String())
	}
	if rule.Terms().Key.Sign {
		command += " --sign"
	}
	if layer == policy.User {
		command += " --global"
	}
	return command
}

// capabilityReport is one of the broker's tools.
type capabilityReport struct {
	Name     policy.Tool `json:"name"`
	Granted  bool        `json:"granted"`
	Roles    []string    `json:"roles"`
	Folders  []string    `json:"folders,omitempty"`
	LastUsed time.Time   `json:"last_used,omitzero"`
	Remove   []string    `json:"remove,omitempty"`
	Grant    string      `json:"grant,omitempty"`
}

func roleNames(p *policy.Policy) []string {
	names := []string{policy.MainRole}
	for _, r := range p.Of(policy.Role) {
		if !slices.Contains(names, r.Name) {
			names = append(names, r.Name)
		}
	}
	return names
}

func reportCapability(p *policy.Policy, tool policy.Tool, passing []launch.Passing, used audit.LastUse) capabilityReport {
	c := capabilityReport{Name: tool, LastUsed: used.Tool(tool), Roles: []string{}}
	var holders []policy.Powers
	for _, role := range roleNames(p) {
		if powers := p.Powers(role); powers.May(tool) {
			c.Roles, holders = append(c.Roles, role), append(holders, powers)
		}
	}
	access := broker.Needs(tool)
	through := func(name, remove string) {
		if !slices.ContainsFunc(holders, func(w policy.Powers) bool { return w.Reaches(name) }) {
			return
		}
		if !slices.Contains(c.Folders, name) {
			c.Folders = append(c.Folders, name)
		}
		if !slices.Contains(c.Remove, remove) {
			c.Remove = append(c.Remove, remove)
		}
	}
	for _, r := range p.Of(policy.Folder) {
		if access != "" && !r.Deny && broker.Grant(p, r.Name, access).Rule == r {
			through(r.Name, removal(*r))
		}
	}
	for _, grant := range passing {
		if grant.Kind == policy.Folder && (access == policy.Read || access == policy.Write && grant.Terms != "") {
			name, _, _ := strings.Cut(grant.Value, "=")
			through(name, passingRemoval(grant))
		}
	}
	switch c.Granted = len(holders) > 0 && (access == "" || len(c.Folders) > 0); {
	case len(holders) == 0:
		c.Grant = "add it to tools under [roles.main]"
	case tool == policy.RequestAccess:
		c.Remove = []string{"leave it out of tools under [roles." + strings.Join(c.Roles, "] and [roles.") + "]"}
	case !c.Granted:
		c.Grant = broker.AllowCommand("NAME", access == policy.Write)
	}
	return c
}

func passingRemoval(grant launch.Passing) string {
	v, _ := policy.ParseValue(grant.Kind, grant.Value, policy.Base{}) // a launch has just printed it
	if v.Kind == policy.Folder {
		v.Path = ""
	}
	return v.Command("revoke")
}

func (c capabilityReport) cells() []string {
	state, next := "not granted", "to grant: "+c.Grant
	if c.Granted {
		if state, next = "granted to "+strings.Join(c.Roles, ", "), "every role has it"; c.Folders != nil {
			state += ", in " + strings.Join(c.Folders, ", ")
		}
		if c.Remove != nil {
			next = "to remove: " + strings.Join(c.Remove, "; ")
		}
	}
	return []string{"tool", string(c.Name), state, useText(c.LastUsed), next}
}
