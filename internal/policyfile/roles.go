package policyfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"cordon/internal/policy"
	"cordon/internal/voice"
)

const (
	rolesTable   = "roles"
	maxRoles     = 1000
	maxRate      = 1_000_000
	maxResultKiB = 1024
)

// readRole takes a key below [roles], and adds to d.settings.
func (d *document) readRole(key string, value *unstable.Node, at span) error {
	if value.Kind == unstable.InlineTable {
		for fields := value.Children(); fields.Next(); {
			inner, _ := keyOf(key, fields.Node())
			if err := d.readRole(inner, fields.Node().Value(), at); err != nil {
				return err
			}
		}
		return nil
	}
	// keyOf has escaped the dots in a quoted name.
	parts := strings.SplitN(strings.ReplaceAll(key, `\.`, "\x00"), ".", 3)
	if len(parts) < 3 {
		return d.errorAt(at, errors.New(`write a role as a table: a line [roles.NAME], then keys such as tools = ["read_file"]`))
	}
	table, err := d.roleTable(strings.ReplaceAll(parts[1], "\x00", "."), at)
	if err == nil {
		err = d.setRoleKey(table, strings.ReplaceAll(parts[2], "\x00", "."), value)
	}
	if err != nil {
		return d.errorAt(at, err)
	}
	return nil
}

// roleTable starts a role's rule at its first key.
func (d *document) roleTable(name string, at span) (*policy.RoleTable, error) {
	if name == policy.MainRole && d.Layer == policy.Repository {
		return nil, errors.New("a repository cannot set the main role, since an edit there would lift its limits; move it to your own policy")
	}
	for _, rule := range slices.Backward(d.settings) {
		if rule.Kind == policy.Role && rule.Name == name {
			return rule.Terms().Role.RoleTable, nil
		}
	}
	if len(d.settings) >= maxRoles {
		return nil, fmt.Errorf("a file can hold %d roles", maxRoles)
	}
	table := &policy.RoleTable{Rates: map[policy.Tool]int{}}
	rule := policy.Rule{Value: policy.Value{Kind: policy.Role, Name: name}, Source: policy.Source{Layer: d.Layer, File: d.Path, Line: d.lineAt(at.start)}}
	d.settings = append(d.settings, rule.With(policy.Terms{Role: policy.RoleTerms{RoleTable: table}}))
	return table, policy.CheckRole(name)
}

func (d *document) setRoleKey(table *policy.RoleTable, key string, value *unstable.Node) (err error) {
	switch name, oneTool := strings.CutPrefix(key, "calls_per_minute."); {
	case key == "tools":
		table.Tools, err = roleList(key, value, policy.ParseTool)
	case key == "folders":
		table.Folders, err = roleList(key, value, folderName)
	case key == "result_kib":
		table.ResultKiB, err = roleNumber(key, value, maxResultKiB)
	case key == "calls_per_minute":
		table.Rates[""], err = roleNumber(key, value, maxRate)
	case oneTool:
		if _, err = policy.ParseTool(name); err == nil {
			table.Rates[policy.Tool(name)], err = roleNumber(key, value, maxRate)
		}
	case key != "confirm":
		return fmt.Errorf("unknown key %.40q; did you mean %q?", key, voice.Nearest(key, []string{"tools", "folders", "calls_per_minute", "result_kib", "confirm"}))
	case value.Kind != unstable.Bool:
		return errors.New("confirm must be true or false")
	case d.Layer == policy.Repository && string(value.Data) == "false":
		return errors.New("a repository cannot turn confirmation off; move this role to your own policy")
	default:
		table.Confirm = new(string(value.Data) == "true")
	}
	return err
}

func folderName(text string) (string, error) {
	v, err := policy.ParseValue(policy.Folder, text, policy.Base{})
	if err == nil && (v.Name != text || strings.HasSuffix(text, "*")) {
		err = fmt.Errorf("%.80q: a role lists folders by name alone; leave the key out for all of them", text)
	}
	return v.Name, err
}

// roleList never returns nil for a list, since an empty one means "none".
func roleList[T any](key string, value *unstable.Node, parse func(string) (T, error)) ([]T, error) {
	wrong := fmt.Errorf(`%s must be a list of strings, as in %[1]s = ["..."]`, key)
	if value.Kind != unstable.Array {
		return nil, wrong
	}
	list := []T{}
	for items := value.Children(); items.Next(); {
		if items.Node().Kind != unstable.String {
			return nil, wrong
		}
		item, err := parse(string(items.Node().Data))
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}

func roleNumber(key string, value *unstable.Node, most int) (int, error) {
	n, err := strconv.ParseInt(string(value.Data), 0, 32)
	if value.Kind != unstable.Integer || err != nil || n < 1 || int(n) > most {
		return 0, fmt.Errorf("%s must be a whole number from 1 to %d", key, most)
	}
	return int(n), nil
}
