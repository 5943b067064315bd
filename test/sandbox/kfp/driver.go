// Package kfp stands in for KFP v2's driver, which cannot be built from Go modules. It follows
// backend/src/v2/driver of kubeflow/pipelines 2.17.0, and an older release where the image's tag names one.
// ML Metadata and the cache are kept in memory.
package kfp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Backend is what KFP remembers between steps and between runs. The zero value is empty.
type Backend struct {
	mu   sync.Mutex
	dags []*dag
	// cache holds the fingerprint of each task that has run with caching on.
	cache map[string]bool
}

// dag is one execution of a pipeline or of a group within it.
type dag struct {
	inputs values
	// outputs holds the "name" output of each finished CreatePVC task.
	outputs map[string]string
}

// values are a task's inputs, each as JSON, since their types vary.
type values map[string]json.RawMessage

// text is empty for a missing input and for one that is not a string, as structpb's GetStringValue is.
func (v values) text(name string) (text string) {
	_ = json.Unmarshal(v[name], &text)
	return text
}

// driver is one run of the program.
type driver struct {
	*Backend
	args      []string
	release   *version.Version
	namespace string
	claims    corev1client.PersistentVolumeClaimInterface
	task      struct {
		CachingOptions struct{ EnableCache bool }
		Inputs         struct{ Parameters map[string]input }
	}
}

// IsDriver reports whether a container runs KFP's driver.
func IsDriver(c *corev1.Container) bool {
	return c != nil && slices.Equal(c.Command, []string{"driver"})
}

// Run does what the driver in a container would, with a client that has its pod's token. It returns the files that it would write, by path.
func (b *Backend) Run(ctx context.Context, c *corev1.Container, namespace string, claims corev1client.PersistentVolumeClaimInterface) (map[string]string, error) {
	d := &driver{Backend: b, args: c.Args, namespace: namespace, claims: claims}
	d.release, _ = version.ParseGeneric(c.Image[strings.LastIndex(c.Image, ":")+1:])
	if err := d.decode("task", &d.task); err != nil {
		return nil, err
	}
	if d.flag("type") == "ROOT_DAG" {
		var config struct{ ParameterValues values }
		err := d.decode("runtime_config", &config)
		return d.startDAG(config.ParameterValues), err
	}

	parent, err := d.parent()
	if err != nil {
		return nil, err
	}
	inputs := values{}
	for name, in := range d.task.Inputs.Parameters {
		if inputs[name], err = d.resolve(parent, in); err != nil {
			return nil, fmt.Errorf("resolving input parameter %s: %w", name, err)
		}
	}
	if d.flag("type") == "DAG" {
		return d.startDAG(inputs), nil
	}
	var container struct{ Image string }
	if err := d.decode("container", &container); err != nil {
		return nil, err
	}
	switch container.Image {
	case "argostub/createpvc":
		return nil, d.createPVC(ctx, parent, inputs)
	case "argostub/deletepvc":
		return nil, d.deletePVC(ctx, inputs)
	default:
		return d.prepareLauncher(parent, inputs, container.Image)
	}
}

// before is false for a tag such as "latest".
func (d *driver) before(release string) bool {
	return d.release != nil && d.release.LessThan(version.MustParseGeneric(release))
}

func (d *driver) flag(name string) string {
	if i := slices.Index(d.args, "--"+name); i >= 0 && i+1 < len(d.args) {
		return d.args[i+1]
	}
	return ""
}

func (d *driver) decode(flag string, into any) error {
	if err := json.Unmarshal([]byte(cmp.Or(d.flag(flag), "{}")), into); err != nil {
		return fmt.Errorf("failed to unmarshal --%s: %w", flag, err)
	}
	return nil
}

func (d *driver) startDAG(inputs values) map[string]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dags = append(d.dags, &dag{inputs: inputs, outputs: map[string]string{}})
	return map[string]string{d.flag("execution_id_path"): strconv.Itoa(len(d.dags))}
}

func (d *driver) parent() (*dag, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	id, _ := strconv.Atoi(d.flag("dag_execution_id"))
	if id < 1 || id > len(d.dags) {
		return nil, fmt.Errorf("DAG execution %q not found", d.flag("dag_execution_id"))
	}
	return d.dags[id-1], nil
}

// input is an InputParameterSpec.
type input struct {
	RuntimeValue            *struct{ Constant json.RawMessage }
	ComponentInputParameter string
	TaskOutputParameter     *struct{ ProducerTask string }
}

func (d *driver) resolve(parent *dag, in input) (json.RawMessage, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case in.TaskOutputParameter != nil:
		name, ok := parent.outputs[in.TaskOutputParameter.ProducerTask]
		if !ok {
			return nil, fmt.Errorf("cannot find producer task %q", in.TaskOutputParameter.ProducerTask)
		}
		return json.Marshal(name)
	case in.RuntimeValue == nil:
		value, ok := parent.inputs[in.ComponentInputParameter]
		if !ok {
			return nil, fmt.Errorf("parent DAG does not have input parameter %s", in.ComponentInputParameter)
		}
		return value, nil
	}
	// A placeholder is filled in only when it is the whole value.
	switch string(in.RuntimeValue.Constant) {
	case `"{{$.pipeline_job_uuid}}"`:
		return json.Marshal(d.flag("run_id"))
	case `"{{$.pipeline_job_resource_name}}"`:
		return json.Marshal(d.flag("run_name"))
	default:
		return in.RuntimeValue.Constant, nil
	}
}
