package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/ask"
	"cordon/internal/claude"
	"cordon/internal/host"
	"cordon/internal/policy"
	"cordon/internal/survey"
	"cordon/internal/voice"
)

const checklistMark = "checklist"

// checklistFeature offers what a project seems to need, at the first launch that finds anything.
func (l *live) checklistFeature(request Request) feature {
	return feature{arrive: func() error {
		if !request.Client || l.Project.Root == "" || !claude.Interactive(request.Args) {
			return nil
		}
		if _, err := os.Lstat(filepath.Join(l.projectState(), checklistMark)); err == nil {
			return nil
		}
		tty, err := ask.OpenForOffer()
		if err != nil {
			return nil // offers are skipped where nobody can answer
		}
		defer tty.Close()
		_, err = l.Checklist(tty)
		return err
	}}
}

// Checklist offers what it finds in the project and the user's set-up, and
// reports whether there was anything.
func (s *Scope) Checklist(tty ask.Terminal) (bool, error) {
	access, err := s.Load()
	if err != nil {
		return false, err
	}
	offers := worthOffering(access, slices.Concat(s.remoteOffers(), s.siblingOffers(access), s.serviceOffers(), s.credentialOffers(access)))
	if len(offers) == 0 {
		return false, nil
	}
	heading := fmt.Sprintf("what may the agent use in %s? You can choose again with `cordon checklist`.", s.Dirs.Short(s.Project.Root))
	if _, answered := s.grantTicked(tty, heading, offers); !answered {
		return true, voice.Advise(errors.New("the checklist was not answered"), "start again, and press Enter to take it as it stands")
	}
	return true, voice.Advise(host.WriteFile(filepath.Join(s.projectState(), checklistMark), nil, 0o600), s.stateFix())
}

func (s *Scope) remoteOffers() (offers []offer) {
	for _, remote := range survey.Remotes(s.Project.Root) {
		why := "git " + remote.Where
		if !strings.HasPrefix(remote.Value, "https://") && !strings.HasPrefix(remote.Value, "http://") {
			offers = append(offers, s.sshOffers(remote.Value, why)...)
		} else if v, err := policy.ParseGrant(policy.Net, remote.Value, s.Base()); err == nil && !v.Host.Wildcard() {
			if offers = append(offers, offerOf(v, why)); v.Host.Name == "github.com" {
				offers = append(offers, presetOffer("github"))
			}
		}
	}
	return offers
}

func presetOffer(name string) offer {
	summary, _ := preset(name).Opens(policy.Base{})
	return offerOf(preset(name), summary)
}

// siblingOffers takes only ordinary folders: a repository could as well name ../../.ssh.
func (s *Scope) siblingOffers(a *Access) (offers []offer) {
	for _, sibling := range survey.Siblings(s.Project.Root) {
		place, err := s.Resolve(sibling.Value)
		if err != nil || !place.Mode.IsDir() || len(place.Links) > 0 || s.Grantable(policy.Read, place) != nil {
			continue
		}
		deny := a.File(policy.Read, place.Path).Rule
		if (deny == nil || deny.Path == s.Dirs.Home) && !strings.HasPrefix(s.Dirs.Short(place.Path), "~/.") {
			offers = append(offers, offerOf(policy.Value{Kind: policy.Read, Path: place.Path}, "named in "+sibling.Where))
		}
	}
	return offers
}

func (s *Scope) serviceOffers() (offers []offer) {
	for _, port := range survey.ComposePorts(s.Project.Root) {
		offers = append(offers, offerOf(policy.Value{Kind: policy.TCP, Host: policy.Host{Name: policy.Localhost}, Port: port.Value}, port.Where))
	}
	offers = append(offers, s.mcpOffers()...)
	if len(s.client.EditorWindows(s.Project.Root)) > 0 {
		offers = append(offers, presetOffer(presetEditor))
	}
	if survey.HasManifest(s.Project.Root) {
		if ask.Desktop() {
			offers = append(offers, presetOffer(presetClipboard))
		}
		if offers = append(offers, presetOffer("docs")); s.MacOS {
			offers = append(offers, presetOffer(policy.Localhost))
		}
	}
	return offers
}

func (s *Scope) credentialOffers(a *Access) (offers []offer) {
	const mostFiles = 10
	for _, token := range s.TokenOffers(a) {
		offers = append(offers, offer{grant: token.Rule, why: token.Label})
	}
	hidden := a.hiddenSecrets()
	for _, path := range hidden[:min(len(hidden), mostFiles)] {
		offers = append(offers, offerOf(policy.Value{Kind: policy.Read, Path: path}, "holds secrets; hidden unless ticked"))
	}
	return offers
}

func (s *Scope) sshOffers(url, why string) []offer {
	found, err := s.OfferSSH(url)
	if err != nil {
		return nil // a local path, or no address at all
	}
	offers := []offer{{grant: found.Server, why: strings.TrimSuffix(why+"; "+found.Route, "; ")}}
	if len(found.Keys) > 0 {
		offers = append(offers, offer{grant: found.Keys[0], why: "signs there, and stays unreadable"})
	}
	return offers
}

// mcpOffers ticks the hosts of the user's own servers. A variable may be a
// secret, which the agent could then read.
func (s *Scope) mcpOffers() (offers []offer) {
	for _, need := range s.MCPNeeds() {
		o := offerOf(need.Value, need.Label)
		if o.ticked = need.Own && need.Value.Kind != policy.Env; !need.Own {
			o.why += ", from the repository"
		}
		offers = append(offers, o)
	}
	return offers
}
