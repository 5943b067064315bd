package e2e

import (
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/pvc-tether/pvc-tether/test/harness"
	"github.com/pvc-tether/pvc-tether/test/sandbox"
)

func TestClientIsSlowOrOversize_ServerHangsUpAndGoesOn(t *testing.T) {
	t.Parallel()
	const head = "POST /mutate/claims HTTP/1.1\r\nHost: webhook\r\n"
	for name, row := range map[string]struct{ sent, answer string }{
		"says nothing":      {"", ""},
		"stalls in headers": {head, ""},
		"stalls in body":    {head + "Content-Length: 100\r\n\r\n{", ""},
		"declares too much": {head + "Content-Length: 1000000000\r\n\r\n", "over the limit of 2 MiB"},
		"endless header":    {head + fmt.Sprintf("X: %030000d\r\n\r\n", 0), "431 Request Header Fields Too Large"},
	} {
		t.Run(name, func(t *testing.T) {
			tn := parallelTenant(t, "enforce")
			conn, err := harness.Dial(cluster.Node.Replicas()[0], harness.StoredCA(t, cluster))
			harness.Must(t, err)
			defer conn.Close()
			harness.Must(t, conn.SetDeadline(time.Now().Add(sandbox.Patience()/2)))
			_, err = io.WriteString(conn, row.sent)
			harness.Must(t, err)

			wf, claim := tn.Run()
			harness.Must(t, harness.CheckHeld(claim, "tethered", wf))
			answer, err := io.ReadAll(conn)
			if os.IsTimeout(err) {
				t.Fatal("the server did not hang up")
			}
			wantContains(t, string(answer), row.answer)
		})
	}
}
