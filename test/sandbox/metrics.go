package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pvc-tether/pvc-tether/test/sandbox/node"
)

// Controller waits until a replica has filled its caches and runs the controller.
func (c *Cluster) Controller(ctx context.Context) (*node.Replica, error) {
	var replica *node.Replica
	err := Until(ctx, func() error {
		for _, replica = range c.Node.Replicas() {
			if value, err := Metric(ctx, replica, "pvc_tether_caches_synced"); err == nil && value == 1 && replica.Ready() {
				return nil
			}
		}
		return errors.New("no replica runs the controller")
	})
	return replica, err
}

// Scrape returns a replica's /metrics.
func Scrape(ctx context.Context, r *node.Replica) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.Address(intstr.FromString("metrics"))+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// Metric sums a replica's samples of one name that have all the given label values.
func Metric(ctx context.Context, r *node.Replica, name string, labels ...model.LabelPair) (float64, error) {
	text, err := Scrape(ctx, r)
	if err != nil {
		return 0, err
	}
	decoder := expfmt.SampleDecoder{Dec: expfmt.NewDecoder(bytes.NewReader(text), expfmt.NewFormat(expfmt.TypeTextPlain)), Opts: &expfmt.DecodeOptions{}}
	sum, found := 0.0, false
	for samples := (model.Vector{}); decoder.Decode(&samples) == nil; {
		for _, sample := range samples {
			matches := string(sample.Metric[model.MetricNameLabel]) == name
			for _, label := range labels {
				matches = matches && sample.Metric[label.Name] == label.Value
			}
			if matches {
				sum, found = sum+float64(sample.Value), true
			}
		}
	}
	if !found {
		return 0, fmt.Errorf("%s has no metric %s%v", r.Pod.Name, name, labels)
	}
	return sum, nil
}
