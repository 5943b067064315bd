package bench

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/pvc-tether/pvc-tether/test/harness"
)

// BenchmarkBadClients points 400 misbehaving clients at once at one replica on loopback, and reports how long they last and what they cost.
func BenchmarkBadClients(b *testing.B) {
	const clients = 400
	c := installed(b)
	replica, ca := c.Node.Replicas()[0], harness.StoredCA(b, c)
	post := func(length int, body string) string {
		return fmt.Sprintf("POST /mutate/workflows HTTP/1.1\r\nHost: webhook\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", length, body)
	}
	// Empty templates are the most that a decoder can be made to allocate for each byte.
	dense := `{"request":{"operation":"CREATE","kind":{"kind":"Workflow"},"namespace":"default","object":{"spec":{"templates":[` + strings.Repeat("{},", 49_000) + `{}]}}}}`
	for _, kind := range []struct{ name, request string }{
		{"over-size", post(1<<30, "")},
		{"stalled-small", post(32<<10, strings.Repeat(" ", 32<<10-1))},
		{"stalled-large", post(4<<20, strings.Repeat(" ", 4<<20-1))},
		{"dense", post(len(dense), dense)},
	} {
		lasted := make([]time.Duration, clients)
		concurrently(b, clients, clients, func(i int) error {
			conn, err := harness.Dial(replica, ca)
			if err != nil {
				return err
			}
			defer conn.Close()
			start := time.Now()
			err = conn.SetDeadline(start.Add(time.Minute))
			// Being cut off is the point, so write and read errors are expected.
			_, _ = io.Copy(conn, strings.NewReader(kind.request))
			_, _ = io.Copy(io.Discard, conn)
			lasted[i] = time.Since(start)
			return err
		})
		harness.Must(b, replica.Exited())
		report(b, kind.name, map[string]float64{"longest-s": quantile(lasted, 1).Seconds(), "peak-MiB": residentMiB(b, replica.PID(), "VmHWM")})
	}
}
