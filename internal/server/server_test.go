package server

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/pvc-tether/pvc-tether/internal/server/certs"
	"github.com/pvc-tether/pvc-tether/internal/server/stall"
)

type certificate struct {
	certs.Source
	trouble error
}

func (c certificate) Ready() error { return c.trouble }

func TestReadiness(t *testing.T) {
	for name, row := range map[string]struct {
		trouble                  error
		draining, filling, alone bool
		want                     string
	}{
		"serving":             {want: "ok"},
		"untrusted":           {trouble: errors.New("caBundle lacks our CA"), want: "caBundle lacks our CA"},
		"filling its caches":  {filling: true, want: "filling its caches, and cannot read rayjobs.ray.io (Timeout)"},
		"the same, but alone": {filling: true, alone: true, want: "ok"},
		"draining":            {draining: true, want: "shutting down"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &server{certs: certificate{trouble: row.trouble}, stalls: stall.NewBoard(zap.NewNop())}
			s.stalls.Note("a watch", "rayjobs.ray.io", context.DeadlineExceeded)
			s.draining.Store(row.draining)
			s.synced.Store(!row.filling)
			s.needed.Store(row.alone)
			got := httptest.NewRecorder()
			s.closeWhenDraining(probe(s.ready))(got, httptest.NewRequest(http.MethodGet, "/readyz", nil))
			if (got.Code == http.StatusOK) != (row.want == "ok") || !strings.Contains(got.Body.String(), row.want) || (got.Header().Get("Connection") == "close") != row.draining {
				t.Errorf("got %d %q, with the headers %v", got.Code, got.Body, got.Header())
			}
		})
	}
}
