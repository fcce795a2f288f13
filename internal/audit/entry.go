package audit

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Kind says what an entry is about. A reader shows kinds that it does not know
// by the fields that all kinds share, so a new one needs no new format.
type Kind string

const (
	KindLaunch     Kind = "launch"
	KindEnd        Kind = "end"
	KindConnection Kind = "connection"
	KindGuard      Kind = "guard"
	KindCredential Kind = "credential" // the use of a key or a token
	KindBroker     Kind = "broker"     // a call of one of its tools
	KindQuestion   Kind = "question"
	KindLock       Kind = "lock"
	KindUnlock     Kind = "unlock"
	KindFlood      Kind = "flood" // attempts that were too many to list
	KindGrant      Kind = "grant"
	KindRevoke     Kind = "revoke"
	KindReview     Kind = "review" // a change was held back, accepted or dropped
	KindTrust      Kind = "trust"
	KindApprove    Kind = "approve"
	KindUnapprove  Kind = "unapprove"
	KindCrash      Kind = "crash"   // an unfinished record was dropped
	KindRestart    Kind = "restart" // the log before this one was set aside
)

// Identity is the evidence of which build ran.
type Identity struct {
	LaunchPath   string `json:"launch_path,omitempty"`
	ResolvedPath string `json:"resolved_path,omitempty"`
	Version      string `json:"version,omitempty"`
	SHA256       string `json:"sha256,omitempty"` // hex
	GroupKind    string `json:"group_kind,omitempty"`
	GroupName    string `json:"group_name,omitempty"`
	SignerID     string `json:"signer_identifier,omitempty"`
	SignerTeam   string `json:"signer_team,omitempty"`
}

// Launch is what is known when a launch begins. It has no place for arguments
// or variables, which may hold secrets.
type Launch struct {
	Project    string
	Command    string // the first word of the command line; only its name is kept
	Engine     string
	PID        int
	Start      time.Time // zero: now
	PolicyHash string
	Identity   Identity
}

// Change is something that the user granted, took back, trusted or approved.
type Change struct {
	Kind     Kind
	Project  string // "" when it is for all projects
	Subject  string // such as "net example.com", or a file
	Detail   string
	Identity Identity // of an approved build
}

// Entry is one record, decrypted. Text in an entry that has been read holds
// nothing that a terminal would act on.
type Entry struct {
	Journal Journal   `json:"journal"`
	Seq     uint64    `json:"record"`
	Time    time.Time `json:"time"`
	ID      string    `json:"id"` // shared by all entries of one launch

	Kind    Kind    `json:"kind"`
	Outcome Outcome `json:"outcome"`
	Project string  `json:"project,omitempty"`
	Subject string  `json:"subject,omitempty"` // the command, the endpoint, the grant
	Program string  `json:"program,omitempty"` // who asked
	Rule    string  `json:"rule,omitempty"`
	Detail  string  `json:"detail,omitempty"`
	Fix     string  `json:"fix,omitempty"`
	Count   int     `json:"count,omitempty"` // how many attempts it stands for, from Time on

	Role   string `json:"role,omitempty"`
	Params string `json:"parameters,omitempty"`
	Size   int    `json:"result_bytes,omitempty"`

	Engine     string   `json:"engine,omitempty"`
	PID        int      `json:"pid,omitempty"`
	PolicyHash string   `json:"policy_hash,omitempty"`
	Identity   Identity `json:"identity,omitzero"`
	Status     int      `json:"status,omitempty"` // as a shell reports it
}

func (l Launch) entry(outcome Outcome) Entry {
	if l.Start.IsZero() {
		l.Start = time.Now()
	}
	return Entry{
		Time: l.Start, Kind: KindLaunch, Outcome: outcome, Project: l.Project, Subject: l.name(),
		Engine: l.Engine, PID: l.PID, PolicyHash: l.PolicyHash, Identity: l.Identity,
	}
}

// name guards against `run -- TOKEN=secret make`, and a whole command line in quotes.
func (l Launch) name() string {
	name, rest := l.Command, ""
	if i := strings.IndexAny(name, "= \t\n"); i >= 0 {
		name, rest = name[:i], clipped
	}
	_, name = filepath.Split(name)
	return name + rest
}

// explain returns the text of an error, which may quote the command.
func (l Launch) explain(err error) string {
	text := err.Error()
	if name := l.name(); strings.HasSuffix(name, clipped) {
		text = strings.NewReplacer(l.Command, name, fmt.Sprintf("%q", l.Command), name).Replace(text)
	}
	return text
}

func (l Launch) ending(status syscall.WaitStatus, failure error) Entry {
	e := Entry{Time: time.Now(), Kind: KindEnd, Project: l.Project, Subject: l.name()}
	switch {
	case failure != nil:
		e.Outcome, e.Detail = Failed, l.explain(failure)
	case status.Signaled():
		e.Outcome, e.Status, e.Detail = Killed, 128+int(status.Signal()), "signal: "+status.Signal().String()
	default:
		e.Outcome, e.Status = Exited, status.ExitStatus()
	}
	return e
}

func (e Event) entry() Entry {
	entry := Entry{Kind: KindConnection, Outcome: e.Outcome, Subject: e.Endpoint.String(), Program: e.Program, Detail: e.Detail}
	if e.Kind != "" {
		entry.Kind, entry.Subject = e.Kind, e.Subject
		entry.Role, entry.Params, entry.Size = e.Call.Role, e.Call.Params, e.Call.Size
	} else if e.Tool != "" {
		entry.Kind, entry.Subject, entry.Rule, entry.Detail = KindGuard, e.Tool, e.Detail, ""
	}
	if e.Verdict.Rule != nil {
		entry.Rule = e.Verdict.Rule.String()
	}
	if e.Grant.Kind != "" {
		entry.Fix = e.Grant.Command("allow")
	}
	return entry
}

// String is the entry as one line. Text that the agent may have chosen is quoted,
// so that it cannot pass for another field.
func (e Entry) String() string {
	var line strings.Builder
	fmt.Fprintf(&line, "%s %.8s %-10s %-7s", e.Time.Local().Format(time.DateTime), e.ID, e.Kind, e.Outcome)
	add := func(label, value string) {
		if strings.ContainsAny(value, ` "=`) {
			value = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
		}
		if value != "" {
			line.WriteString(" " + label + value)
		}
	}
	add("", e.Subject)
	if e.Count == 1 && e.Kind != KindFlood {
		e.Count = 0
	}
	for _, f := range e.fields() {
		if f.name != "kind" && f.name != "outcome" && f.name != "subject" {
			add(f.name+"=", f.get())
		}
	}
	return strings.TrimRight(line.String(), " ")
}
