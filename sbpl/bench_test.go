package sbpl

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func typicalRules(n int) []Rule {
	rules := make([]Rule, n)
	for i := range rules {
		path := fmt.Sprintf("/Users/me/projects/app/folder-%d", i)
		switch i % 10 {
		case 0:
			rules[i] = Deny(FileWrite, FileLink).Where(Literal(path), Subpath(path)).Comment("A protected folder.")
		case 1:
			rules[i] = Allow(NetworkOutbound).Where(Remote(TCP, Localhost, 1000+i))
		case 2:
			rules[i] = Allow(MachLookup).Where(GlobalName.Is(fmt.Sprint("com.example.service", i)))
		case 3:
			rules[i] = Deny(FileRead).Where(Regex("^" + path + `/.*\.key$`))
		default:
			rules[i] = Allow(FileRead, FileWrite).Where(Subpath(path))
		}
	}
	return rules
}

func typicalProfile(b *testing.B, n int) *Profile {
	p, err := Build("", typicalRules(n)...)
	require.NoError(b, err)
	return p
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{300, 3000, 15000} {
		b.Run(fmt.Sprint(n, "rules"), func(b *testing.B) {
			text := typicalProfile(b, n).Text
			for b.Loop() {
				mustLoad(b, text)
			}
		})
	}
}

func BenchmarkBuild300Rules(b *testing.B) {
	for b.Loop() {
		typicalProfile(b, 300)
	}
}

func BenchmarkEval300Rules(b *testing.B) {
	p := typicalProfile(b, 300)
	for b.Loop() {
		ask(b, p, FileReadData, "/Users/me/elsewhere")
	}
}

func BenchmarkRejectEndlessLoop(b *testing.B) {
	for b.Loop() {
		require.ErrorContains(b, mustReject(b, header+"(define (f) (f))(f)"), "steps")
	}
}
