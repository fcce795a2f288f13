package launch

import (
	"errors"
	"fmt"
	"strings"

	"cordon/internal/gateway"
	"cordon/internal/plan"
	"cordon/internal/policy"
	"cordon/internal/policyfile"
	"cordon/internal/voice"
)

func (s *Scope) grantFile(global bool) (policyfile.File, error) {
	if global {
		return s.Layers().User(), nil
	}
	if s.Project.Root == "" {
		return policyfile.File{}, voice.Advise(fmt.Errorf("%s is not a project", s.Dirs.Short(s.Dir)), "change to a project's folder, or add --global")
	}
	return s.Layers().Own(), nil
}

// Resolved returns a value with the links in its path followed.
func (s *Scope) Resolved(v policy.Value) (policy.Value, error) {
	if v.Kind == policy.SSH || v.Kind == policy.Key {
		return s.ResolvedSSH(v), nil
	} else if !v.Kind.File() {
		return v, nil
	}
	place, err := s.Resolve(v.Path)
	v.Path = place.Path
	return v, err
}

// Allow stores a grant, unless it would have no effect or would stop launches,
// and returns the rule as it then reads.
func (s *Scope) Allow(grant policy.Rule, global bool) (policy.Rule, error) {
	v := grant.Value
	if s.MacOS && v.NeedsAnyHost() && !grant.AnyHost {
		err := fmt.Errorf("on macOS this would open port %d to every host", v.Port)
		return grant, voice.Advise(err, "use `cordon allow net` for web traffic, which is exact; or if you mean it: "+v.Command("allow")+" --any-host")
	}
	file, err := s.grantFile(global)
	if err != nil {
		return policy.Rule{}, err
	}
	if v.Kind.File() {
		if v.Path, err = s.grantablePath(v); err != nil {
			return policy.Rule{}, err
		}
	}
	grant.Value, grant.Source.Layer = v, file.Layer
	if err := grant.Check(); err != nil {
		return grant, err
	}
	access, err := s.Load(grant)
	if err != nil {
		return grant, err
	}
	if _, err := network(access.Policy, plan.Namespace, gateway.NewNames(plan.Namespace)); err != nil {
		return grant, err
	}
	if verdict := access.Decide(v); shutOut(verdict, v) {
		return grant, voice.Advise(fmt.Errorf("a deny wins over any grant: %s", verdict.Rule), denyFix(verdict.Rule))
	}
	if err := s.Layers().Allow(file, grant); err != nil {
		return grant, err
	}
	if access, err = s.Load(); err != nil {
		return grant, err
	}
	for _, rule := range access.Rules {
		if rule.Value == v && grant.Replaces(rule) && rule.Source.Preset == "" && rule.Source.File == file.Path && !rule.Deny {
			return rule, nil
		}
	}
	return grant, fmt.Errorf("the grant is not in force after writing %s", file.Path)
}

// shutOut reports whether a deny leaves nothing of a grant. One within a range only narrows it.
func shutOut(verdict policy.Verdict, grant policy.Value) bool {
	return !verdict.Allowed && verdict.Rule != nil && (!grant.Host.Range.IsValid() || verdict.Rule.Host.Range.Bits() <= grant.Host.Range.Bits())
}

func (s *Scope) grantablePath(v policy.Value) (string, error) {
	place, err := s.Resolve(v.Path)
	if err != nil {
		return "", err
	}
	if !place.Exists {
		return "", voice.Advise(fmt.Errorf("%s does not exist", v.Path), "check the name, or create it first")
	}
	// Where a link leads may be no valid value, such as a name with a line break.
	if _, err := policy.ParseGrant(v.Kind, place.Path, s.Base()); err != nil {
		return "", err
	}
	b := binder{Scope: s, writable: []string{s.Project.Root}}
	if s.Project.Root == "" {
		b.writable = nil
	}
	_, err = b.accept(policy.Rule{Value: v, Source: policy.Source{Layer: policy.Launch}}, place)
	return place.Path, err
}

// Remedy says what would turn a refusal around.
func (s *Scope) Remedy(v policy.Value, refusal policy.Verdict) string {
	if !refusal.Grantable() {
		return denyFix(refusal.Rule)
	}
	if place, err := s.Resolve(v.Path); v.Kind.File() && err == nil {
		if err := s.Grantable(v.Kind, place); err != nil {
			return voice.Fix(err)
		}
		v.Path = place.Path
	}
	if s.Project.Root == "" {
		return v.Command("allow") + " --global"
	}
	return v.Command("allow")
}

func denyFix(deny *policy.Rule) string {
	switch deny.Source.Layer {
	case policy.Fixed:
		return "name something else; this cannot be shared"
	case policy.Repository:
		return "remove the deny from " + deny.Source.File + ", then run `cordon trust` there"
	}
	return "remove the deny from " + deny.Source.File
}

// ErrNoGrant means that a file does not hold what was to be revoked.
var ErrNoGrant = errors.New("no grant")

// Revoke removes a grant, and returns the file that held it. It works while the
// policy as a whole is refused, as when a granted path has moved.
func (s *Scope) Revoke(grant policy.Rule, global bool) (string, error) {
	v := grant.Value
	file, err := s.grantFile(global)
	if err != nil {
		return "", err
	}
	found, err := s.Layers().Revoke(file, grant)
	resolved, resolveErr := s.Resolved(v)
	if terms := grant.Terms(); terms.Server.Kind == policy.SSH {
		terms.Server = s.ResolvedSSH(terms.Server)
		grant = grant.With(terms)
	}
	if grant.Value = resolved; err == nil && !found && resolveErr == nil {
		found, err = s.Layers().Revoke(file, grant)
	}
	if err != nil || found {
		return file.Path, err
	}
	return "", voice.Advise(fmt.Errorf("%s has %w for %s %s", s.Dirs.Short(file.Path), ErrNoGrant, v.Kind, v), s.revokeFix(v))
}

func (s *Scope) revokeFix(v policy.Value) string {
	access, err := s.Load()
	if v, resolveErr := s.Resolved(v); errors.Join(err, resolveErr) == nil && access.Decide(v).Allowed {
		switch rule := access.Decide(v).Rule; rule.Source.Layer {
		case policy.User:
			return rule.Written().Command("revoke") + " --global"
		case policy.Project:
			return rule.Written().Command("revoke")
		default:
			return fmt.Sprintf("it comes from %s; to stop it, list it under [deny] in %s", rule.Source, s.Layers().User().Path)
		}
	}
	return "`cordon status` lists the grants"
}

// Enforcement says what holds a launch to a rule.
func (a *Access) Enforcement(rule policy.Rule, engine plan.Engine) string {
	switch {
	case rule.Kind == policy.Env || rule.Kind == policy.Engine || rule.Kind == policy.Build:
		return "at launch"
	case rule.Kind == policy.Key && strings.HasPrefix(rule.Name, policy.GPGPrefix):
		return "signing helper: each signature"
	case rule.Kind == policy.Key:
		return "ssh agent: each signature"
	case rule.Kind == policy.Token:
		return "gateway: swapped in for a stand-in"
	case rule.Kind == policy.Folder || rule.Kind == policy.Role:
		return "broker: each call"
	case rule.Kind == policy.Preset && rule.Name == presetNested:
		return "kernel: mount namespaces may be made (not on macOS, nor by root)"
	case rule.Kind == policy.Preset && rule.Name != policy.Localhost:
		return "as each rule in it"
	case engine == plan.Seatbelt:
		return macOSEnforcement(rule)
	case rule.Kind == policy.Preset:
		return "not needed: on Linux a launch reaches its own listeners"
	case rule.Kind.File() && !a.places[rule.Path].Exists:
		return "not there now"
	case rule.Kind.File():
		return "kernel: mounts"
	case rule.Kind == policy.Net:
		return "gateway: port, name in TLS or HTTP"
	}
	how := "gateway: host and port"
	if byAddress(rule) && engine == plan.Cgroup {
		how = "kernel: address and port"
	} else if byAddress(rule) {
		how = "kernel and gateway: address and port"
	}
	if rule.User != "" {
		how += "; ssh agent: the user"
	}
	return how
}
