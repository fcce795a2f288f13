package render

import "cordon/internal/plan"

// Text prints what a plan's engine would load. On Linux that is either the
// mounts or the network rules.
func Text(p *plan.Plan, files bool) (string, error) {
	switch ports := plan.PrivateGateway(p.Network); {
	case p.Engine == plan.Seatbelt:
		profile, err := Seatbelt(p)
		if err != nil {
			return "", err
		}
		return "; The gateway's port, the launch's folder and the self-check's decoys are chosen when it starts.\n" + profile.Text, nil
	case files:
		return mountText(Mounts(p)), nil
	case p.Engine == plan.Cgroup:
		return "# The launch's number, the depth of its cgroup and the gateway's ports are chosen when it starts.\n" +
			HostRuleset([]Tenant{NewTenant(1, 0, 1, p.Network, ports)}).String(), nil
	default:
		return NamespaceRuleset(p.Network, ports).String(), nil
	}
}
