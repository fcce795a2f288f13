package policyfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"cordon/internal/policy"
	"cordon/internal/voice"
)

const (
	requireTable  = "require"
	requireEngine = requireTable + ".engine"
	requireBuilds = requireTable + ".builds"
)

// Required returns the administrator's rules of one kind. It serves choices that
// are made before the project, and so the rest of the policy, is known.
func Required(kind policy.Kind) ([]policy.Rule, error) {
	d, err := File{SystemPath, policy.System, policy.Base{Home: "/~"}}.load() // no path is returned, so any home will do
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(d.settings, func(r policy.Rule) bool { return r.Kind != kind }), nil
}

// readPin takes a key below [require], and adds to d.settings.
func (d *document) readPin(key string, value *unstable.Node, at span) error {
	switch {
	case d.Layer != policy.System:
		return voice.Advise(d.errorAt(at, errors.New("[require] counts only in the administrator's policy")), "move it from "+d.Path+" to "+SystemPath)
	case key == requireTable:
		return d.errorAt(at, errors.New("write require as a table: a line [require], then engine or builds"))
	case key == requireEngine:
		if name := string(value.Data); value.Kind != unstable.String || name != "cgroup" && name != "namespace" {
			return d.errorAt(at, errors.New(key+` must be "cgroup" or "namespace"`))
		}
		d.pin(policy.Engine, string(value.Data), at)
		return nil
	case key != requireBuilds:
		return d.errorAt(at, fmt.Errorf("unknown key %.60q; did you mean %q?", key, voice.Nearest(key, []string{requireEngine, requireBuilds})))
	case value.Kind != unstable.Array || value.Child() == nil:
		return d.errorAt(at, errors.New(key+` must list at least one build, as in builds = ["channel:/usr/bin/claude"]`))
	}
	for items := value.Children(); items.Next(); {
		if items.Node().Kind != unstable.String {
			return d.errorAt(at, errors.New("each build must be a string in quotes"))
		}
		build, err := parseBuild(string(items.Node().Data))
		if err != nil {
			return d.errorAt(spanOf(items.Node()), err)
		}
		d.pin(policy.Build, build, spanOf(items.Node()))
	}
	return nil
}

func (d *document) pin(kind policy.Kind, name string, at span) {
	source := policy.Source{Layer: d.Layer, File: d.Path, Line: d.lineAt(at.start)}
	d.settings = append(d.settings, policy.Rule{Value: policy.Value{Kind: kind, Name: name}, Source: source})
}

// parseBuild returns the normal form of GROUP:NAME.
func parseBuild(text string) (string, error) {
	group, name, _ := strings.Cut(text, ":")
	switch name = strings.TrimSpace(name); {
	case group == "exact" && len(name) == 64 && strings.Trim(name, "0123456789abcdefABCDEF") == "":
		return group + ":" + strings.ToLower(name), nil
	case group == "signer" && len(strings.Fields(name)) == 2:
		return group + ":" + strings.Join(strings.Fields(name), " "), nil
	case group == "channel" && (filepath.IsAbs(name) || strings.HasPrefix(name, "~/")):
		return group + ":" + filepath.Clean(name), nil
	}
	return "", fmt.Errorf(`%.80q is not "exact:SHA256", "signer:IDENTIFIER TEAM" or "channel:PATH"`, text)
}
