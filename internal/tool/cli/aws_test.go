package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestProfileAsksForAnMFACodeAndTheARNGivesTheRegion(t *testing.T) {
	withoutAWS(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("Action") == "AssumeRole" {
			fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>code-%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
				<SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`, r.FormValue("TokenCode"))
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"__type":"Echo","message":%q}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"typed": "123456\r\n",
		"config": `[profile me]
aws_access_key_id = test
aws_secret_access_key = test
[profile admin]
source_profile = me
role_arn = arn:aws:iam::111122223333:role/admin
mfa_serial = arn:aws:iam::111122223333:mfa/me`,
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	typed, err := os.Open("typed")
	if err != nil {
		t.Fatal(err)
	}
	defer typed.Close()
	defer func(stdin *os.File) { os.Stdin = stdin }(os.Stdin)
	os.Stdin = typed
	t.Setenv("AWS_CONFIG_FILE", "config")
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_ENDPOINT_URL_STS", server.URL) // the SDK assumes a role without regard to the other

	_, _, stderr := offline(t, "dlq", "list", "--profile", "admin", "--queue", "arn:aws:sqs:eu-west-1:111122223333:dead")
	if !strings.Contains(stderr, "Credential=code-123456/") || !strings.Contains(stderr, "/eu-west-1/sqs/") {
		t.Errorf("got %s", stderr)
	}
}
