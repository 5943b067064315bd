package facts

import (
	"encoding/json"
	"strings"

	"github.com/pvc-tether/pvc-tether/pkg/ownerref"
)

// driverTask is part of KFP's PipelineTaskSpec.
type driverTask struct {
	CachingOptions struct {
		EnableCache bool `json:"enableCache"`
	} `json:"cachingOptions"`
	Inputs struct {
		Parameters struct {
			Name   *driverInput `json:"pvc_name"`
			Suffix *driverInput `json:"pvc_name_suffix"`
		} `json:"parameters"`
	} `json:"inputs"`
}

type driverInput struct {
	RuntimeValue struct {
		Constant string `json:"constant"`
	} `json:"runtimeValue"`
}

// constant is "" where the value is only known at run time.
func (in *driverInput) constant() string {
	if in == nil || strings.Contains(in.RuntimeValue.Constant, "{{") {
		return ""
	}
	return in.RuntimeValue.Constant
}

// driverStep reads the --container and --task of a KFP v2 driver. It is nil for any task but CreatePVC.
func driverStep(containerJSON, taskJSON string) *ownerref.Step {
	if !strings.Contains(containerJSON, "createpvc") {
		return nil
	}
	var container struct {
		Image string `json:"image"`
	}
	if json.Unmarshal([]byte(containerJSON), &container) != nil || container.Image != createPVCImage {
		return nil
	}
	var task *driverTask
	if json.Unmarshal([]byte(taskJSON), &task) != nil || task == nil {
		// Assume the worst of a task that cannot be read.
		return &ownerref.Step{Driver: true, Cacheable: true}
	}
	inputs := task.Inputs.Parameters
	if inputs.Name == nil {
		return &ownerref.Step{Driver: true, RandomName: true, Attempt: &ownerref.Attempt{Suffix: inputs.Suffix.constant()}}
	}
	return &ownerref.Step{Driver: true, Cacheable: task.CachingOptions.EnableCache, Attempt: &ownerref.Attempt{Name: inputs.Name.constant()}}
}

// flagValue reads "--name value" or "--name=value". The last one wins, as in the driver.
func flagValue(argv []string, name string) string {
	var value string
	for i, arg := range argv {
		rest, ok := strings.CutPrefix(arg, "--"+name)
		if ok && rest == "" && i+1 < len(argv) {
			value = argv[i+1]
		} else if ok && strings.HasPrefix(rest, "=") {
			value = rest[1:]
		}
	}
	return value
}
