package guard

import (
	"fmt"
	"strings"
	"testing"
)

func (w *world) measure(b *testing.B, name string, payload []byte) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if verdict := w.Decide(payload, w.policy); !verdict.Allowed {
				b.Fatal(verdict.Reason)
			}
		}
	})
}

func BenchmarkOrdinary(b *testing.B) {
	w := newWorld(b)
	w.measure(b, "ls", w.bashPayload("ls -la"))
	w.measure(b, "pipeline", w.bashPayload("go test ./... 2>&1 | tail -30"))
	w.measure(b, "status", w.bashPayload("git status --short"))
	w.measure(b, "read", w.payload("Read", `{"file_path":"`+w.Dir+`/README.md"}`))
	w.measure(b, "edit", w.payload("Edit", `{"file_path":"`+w.Dir+`/README.md","old_string":"app","new_string":"tool"}`))
	w.measure(b, "ssh", w.bashPayload("ssh prod uptime"))
	w.measure(b, "fetch", w.bashPayload("git fetch"))
}

func BenchmarkMegabyte(b *testing.B) {
	w := newWorld(b)
	repeated := func(format string) string {
		var text strings.Builder
		for i := 0; text.Len() < 1<<20; i++ {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	w.measure(b, "here-document", w.bashPayload("cat > notes.md <<'END'\n"+repeated("Step %d: connect with ssh, and read the log.\n")+"END"))
	w.measure(b, "one word", w.bashPayload("echo '"+repeated("text %d ")+"'"))
	w.measure(b, "operands", w.bashPayload("wc -l"+repeated(" src/file%d.go")))
	w.measure(b, "script", w.bashPayload(repeated("grep -n \"$name\" src/file%d.go | sort >> out.txt\n")))
	w.measure(b, "tiny commands", w.bashPayload(repeated("echo %d;")))
}
