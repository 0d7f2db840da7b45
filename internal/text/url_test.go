package text

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"
)

func TestAURLKeepsOnlyItsSchemeAndHost(t *testing.T) {
	for in, want := range map[string]string{
		`Get "https://a.test/r?t=SECRET": dial tcp 10.0.0.1:443: connection refused`: `Get "https://a.test/…": dial tcp 10.0.0.1:443: connection refused`,

		`Post "https://a.test/?q=\"a b\" SECRET": EOF`:              `Post "https://a.test/…": EOF`,
		`{"e":"Get \"https://a.test/a SECRET\": EOF"}`:              `{"e":"Get \"https://a.test/…\": EOF"}`,
		`Post "hooks.test/SECRET": unsupported protocol scheme`:     `Post "hooks.test/…": unsupported protocol scheme`,
		`parse " https://a.test/SECRET": bad`:                       `parse " https://a.test/…": bad`,
		`parse "pg://u:SEC/RET@db": invalid port ":SEC" after host`: `parse "pg://…": invalid port ":…" after host`,

		`amqps://u:SE%2FC@RET@mq:5671/v: refused`:       `amqps://…@mq:5671/…: refused`,
		`redis://SEC/RET@cache`:                         `redis://…`,
		`cut at https://user:SECR`:                      `cut at https://…`,
		`//u:SECRET@a.test`:                             `//…@a.test`,
		`https://a.test/users/me@SECRET.test`:           `https://a.test/…`,
		`(http://[::1]:80#SECRET), 'ws://b?SECRET'.`:    `(http://[::1]:80/…), 'ws://b/…'.`,
		`{"u":"https:\/\/a.test\/SECRET","code":7}`:     `{"u":"https:\/\/a.test/…","code":7}`,
		`{"e":"https://a.test/SECRET is down"}`:         `{"e":"https://a.test/… is down"}`,
		`<b>https:&#x2F;&#x2F;a.test&#x2F;SECRET</b>`:   `<b>https:&#x2F;&#x2F;a.test/…</b>`,
		`to=https%3A%2F%2Fu%3ASECRET%40a.test%2FSECRET`: `to=https%3A%2F%2F…@a.test/…`,
		`https://a.test/?f={"a":1}&t=SECRET failed`:     `https://a.test/…"a":1}&… failed`,
		`GET /path?token=SECRET: 404`:                   `GET /path?…: 404`,
		`/in?t=SECRET&next=https://a.test`:              `/in?…`,
		`%2Fin%3Ft%3DSECRET /cb#token=SECRET`:           `%2Fin%3F… /cb#…`,
	} {
		if got := WithoutURLSecrets(in); got != want || WithoutURLSecrets(got) != got {
			t.Errorf("%s\n got %s\nwant %s", in, got, want)
		}
	}
}

func TestTextWithoutURLSecretsIsUnchanged(t *testing.T) {
	for _, s := range []string{
		"", "https://a.test:8443: refused", "see https://a.test/.", "http://[::1]", "open /etc/app.conf: denied", "yes/no? 100% // sure",
		"WHERE a=? AND b=?", "a=1&b=2", `parse "12 Jan": bad month`, `Get "orders/7": not found`, "mail me@a.test\n\xff",
	} {
		if got := WithoutURLSecrets(s); got != s {
			t.Errorf("%q became %q", s, got)
		}
	}
}

func FuzzWithoutURLSecrets(f *testing.F) {
	f.Add("a b")
	f.Add(`"/@?#\`)
	f.Fuzz(func(t *testing.T, s string) {
		WithoutURLSecrets(s) // any text is safe to pass

		const secret = "SECRET"
		u := url.URL{Scheme: "https", User: url.UserPassword(secret, s+secret), Host: "a.test", Path: "/" + s + secret, Fragment: s + secret}
		bare := u.String()
		u.RawQuery = s + secret
		quoted := (&url.Error{Op: "Get", URL: u.String(), Err: io.EOF}).Error()
		inJSON, _ := json.Marshal(quoted)
		for _, in := range []string{quoted, string(inJSON), bare + ": EOF", fmt.Sprintf("%q: EOF", bare), url.QueryEscape(bare) + " EOF"} {
			if got := WithoutURLSecrets(in); strings.Contains(got, secret) || !strings.Contains(got, "EOF") {
				t.Errorf("%s became %s", in, got)
			}
		}
	})
}

// The speed must not fall as the text grows.
func BenchmarkWithoutURLSecrets(b *testing.B) {
	for _, unit := range []string{"/", `\`, "%25", `Get "`, `Get \"\\\"`, "a://b/c ", `invalid port ":`, "?a"} {
		for _, size := range []int{1 << 16, 1 << 19} {
			s := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprint(unit, size), func(b *testing.B) {
				b.SetBytes(int64(len(s)))
				for b.Loop() {
					WithoutURLSecrets(s)
				}
			})
		}
	}
}
