package desktop

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestParsePage(t *testing.T) {
	page, err := ParsePage("HTTPS://Example.com/a b?q=$(x)`é`&redirect_uri=http://127.0.0.1:8400/cb")
	require.NoError(t, err)
	require.Equal(t, "https://Example.com/a%20b?q=%24(x)%60%C3%A9%60&redirect_uri=http://127.0.0.1:8400/cb", page.URL.String())
	require.Equal(t, "example.com:443", page.Server.String())
	require.EqualValues(t, 8400, page.LocalPort())
	for _, text := range []string{"", "//example.com", "http:example.com", "ftp://example.com", `https://good.com\@bad.com`, "https://*.com", "https://a.com:0", "https://a.com/" + strings.Repeat("a", maxURL)} {
		_, err := ParsePage(text)
		require.Error(t, err, text)
	}
}

func FuzzParsePage(f *testing.F) {
	f.Add("https://example.com:8443/a?b=c#d")
	f.Fuzz(func(t *testing.T, text string) {
		if page, err := ParsePage(text); err == nil {
			require.Regexp(t, `^https?://[!#%-&(-;=?-\[\]_a-z~]+$`, page.URL.String())
		}
	})
}

func TestOpenersFollowBrowser(t *testing.T) {
	t.Setenv("BROWSER", "first --new %s --tab::second")
	programs := openers("URL")
	require.Equal(t, []string{"--new", "URL", "--tab"}, programs[0].Args)
	require.Equal(t, "second", programs[1].Name)
}

func TestParsePaste(t *testing.T) {
	for args, want := range map[string]Paste{"-selection clipboard -o -t TARGETS": {true, "TARGETS"}, "-t image/png -o": {false, "image/png"}} {
		paste, err := ParsePaste(strings.Fields(args))
		require.NoError(t, err)
		require.Equal(t, want, paste)
	}
	for _, args := range []string{"", "-o", "-o -t", "-o -t text/plain", "-o -t image/svg+xml", "-i -t image/png", "-selection clipboard -t image/png", "-o -t image/png -display :1", "-selection primary -o -t image/png"} {
		_, err := ParsePaste(strings.Fields(args))
		require.ErrorIs(t, err, ErrNoImage, args)
	}
}
