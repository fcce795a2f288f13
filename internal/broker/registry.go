package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cordon/internal/broker/link"
	"cordon/internal/policy"
	"cordon/internal/voice"
)

// tool is one entry of the registry, from which the manifest is made too.
type tool struct {
	name   policy.Tool
	about  string
	inputs []input
	effect link.Effect
	needs  policy.Kind // Read or Write in a named folder, or ""
	rate   int         // calls a minute, unless the role says otherwise
	run    func(*call) ([]string, error)
}

type input struct {
	name     string
	required bool
	link.Property
}

func text(name, about string) input {
	return input{name, true, link.Property{Type: "string", Description: about}}
}

func (in input) optional() input {
	in.required = false
	return in
}

func registry() []tool {
	folder, path := text("folder", "The folder's name, as `permissions` lists it."), text("path", "A path relative to the folder.")
	content := text("content", "Text, of at most 1 MiB.")
	offset := input{"offset", false, link.Property{Type: "integer", Description: "Where to go on, as the previous page said."}}
	write := input{"write", false, link.Property{Type: "boolean", Description: "For a folder: to change it as well as read it."}}
	kind := text("kind", "net is a web host, tcp and udp take HOST:PORT, ssh takes [USER@]HOST, and folder is for the file tools of this server. Those work at once. The others may need a new launch.")
	for _, k := range policy.Kinds() {
		kind.Enum = append(kind.Enum, string(k))
	}
	value := text("value", "Such as docs.python.org or localhost:5432. For a folder, NAME=PATH, or NAME alone to let the user pick.")
	return []tool{
		{policy.Permissions, "List what is granted: named folders, hosts, paths, and the tools of your role.",
			[]input{offset}, link.None, "", 120, (*call).permissions},
		{policy.Explain, "Say whether something is allowed, why, and what would change that. With no inputs, list what was refused lately.",
			[]input{kind.optional(), value.optional()}, link.None, "", 120, (*call).explain},
		{policy.RequestAccess, "Ask the user for one host or folder that the task needs. It waits up to two minutes, so first tell the user to answer in the dialog, or with `cordon requests` in another terminal. Do not ask again after a no.",
			[]input{kind, value, text("reason", "Why the task needs it, in a sentence. The user reads this."), write}, link.Asks, "", 20, (*call).requestAccess},
		{policy.ListFolder, "List a named folder, or a folder in it, one page at a time.",
			[]input{folder, path.optional(), offset}, link.None, policy.Read, 600, (*call).listFolder},
		{policy.ReadFile, "Read a file in a named folder, one page at a time. What is not text comes as base64.",
			[]input{folder, path, offset}, link.None, policy.Read, 600, (*call).readFile},
		{policy.WriteFile, "Create a file in a named folder, with any folders above it, or replace one once the user confirms.",
			[]input{folder, path, content}, link.Destroys, policy.Write, 120, (*call).writeFile},
		{policy.AppendFile, "Add text to the end of a file in a named folder, or create it.",
			[]input{folder, path, content}, link.Adds, policy.Write, 120, (*call).appendFile},
		{policy.DeleteFile, "Delete one file in a named folder, once the user confirms.",
			[]input{folder, path}, link.Destroys, policy.Write, 60, (*call).deleteFile},
	}
}

func toolNamed(name string) (tool, error) {
	for _, t := range registry() {
		if string(t.name) == name {
			return t, nil
		}
	}
	return tool{}, fmt.Errorf("there is no tool %.40q", name)
}

// Needs returns the access to a named folder that a tool takes, or "".
func Needs(name policy.Tool) policy.Kind {
	t, _ := toolNamed(string(name)) // an unknown tool needs nothing
	return t.needs
}

// Manifest describes the registry. It depends on nothing else.
func Manifest() link.Manifest {
	m := link.Manifest{Version: link.Version, Instructions: "cordon limits which hosts and files you can reach. When something that the task needs is refused, " +
		"call explain, then request_access, rather than looking for a way around. Folders that the user has shared by name are reached only through this server's file tools."}
	grants := map[policy.Kind]string{"": "none", policy.Read: "folder NAME", policy.Write: "folder NAME --write"}
	for _, t := range registry() {
		schema := link.Schema{Type: "object", Properties: map[string]link.Property{}}
		for _, in := range t.inputs {
			if schema.Properties[in.name] = in.Property; in.required {
				schema.Required = append(schema.Required, in.name)
			}
		}
		m.Tools = append(m.Tools, link.Tool{Name: string(t.name), Description: t.about, Inputs: schema, SideEffects: t.effect, RequiredGrant: grants[t.needs], CallsPerMinute: t.rate})
	}
	return m
}

// arguments are the inputs of all tools.
type arguments struct {
	Folder, Path, Kind, Value, Reason string
	Content                           *string
	Offset                            int64
	Write                             bool
}

const (
	maxText    = 4096
	maxContent = 1 << 20
)

// parse returns what it could read even with an error, for the log.
func (t tool) parse(request link.Request) (args arguments, err error) {
	tooLarge := voice.Advise(fmt.Errorf("the content is past the limit of %d MiB a call", maxContent>>20), "write it in parts with append_file")
	if request.TooLarge {
		return args, tooLarge
	}
	var given map[string]json.RawMessage
	if len(request.Arguments) > 0 {
		if json.Unmarshal(request.Arguments, &given) != nil {
			return args, errors.New("the arguments are not a JSON object")
		}
		err = json.Unmarshal(request.Arguments, &args)
	}
	if wrong := new(json.UnmarshalTypeError); errors.As(err, &wrong) {
		return args, fmt.Errorf("%s has the wrong type", strings.ToLower(wrong.Field))
	}
	var names []string
	for _, in := range t.inputs {
		if raw := given[in.name]; in.required && (raw == nil || string(raw) == "null") {
			return args, fmt.Errorf("%s needs the input %s", t.name, in.name)
		}
		names = append(names, in.name)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return args, fmt.Errorf("%s takes no input %.40q, only %s", t.name, name, strings.Join(names, ", "))
		}
	}
	switch {
	case args.Content != nil && len(*args.Content) > maxContent:
		return args, tooLarge
	case max(len(args.Folder), len(args.Path), len(args.Kind), len(args.Value), len(args.Reason)) > maxText:
		return args, fmt.Errorf("an input is longer than %d bytes", maxText)
	case args.Offset < 0:
		return args, errors.New("offset is negative")
	}
	return args, nil
}

// String is for the log, which gets only the size of any content.
func (a arguments) String() string {
	var parts []string
	for _, field := range [][2]string{{"folder", a.Folder}, {"path", a.Path}, {"kind", a.Kind}, {"value", a.Value}, {"reason", a.Reason}} {
		if field[1] != "" {
			parts = append(parts, field[0]+"="+voice.Word(fmt.Sprintf("%.400s", field[1])))
		}
	}
	if a.Content != nil {
		parts = append(parts, fmt.Sprint("content_bytes=", len(*a.Content)))
	}
	if a.Offset != 0 {
		parts = append(parts, fmt.Sprint("offset=", a.Offset))
	}
	if a.Write {
		parts = append(parts, "write=true")
	}
	return strings.Join(parts, " ")
}
