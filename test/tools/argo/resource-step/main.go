// Command resource-step does what "argoexec resource ACTION FLAGS" does in a
// step's pod, by calling Argo's own executor. argoexec itself needs a container,
// since it writes to fixed paths that parallel steps would share.
//
// It needs the environment of the pod's init container, a $KUBECONFIG with the
// pod's token, and a $HOME of its own.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/pkg/client/clientset/versioned"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	"github.com/argoproj/argo-workflows/v3/workflow/executor"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	var template wfv1.Template
	check(json.Unmarshal([]byte(os.Getenv(common.EnvVarTemplate)), &template))
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
	config, err := loader.ClientConfig()
	check(err)
	namespace, _, err := loader.Namespace()
	check(err)
	kube := kubernetes.NewForConfigOrDie(config)
	step := executor.NewExecutor(kube, versioned.NewForConfigOrDie(config).ArgoprojV1alpha1().WorkflowTaskResults(namespace), kube.RESTClient(),
		os.Getenv(common.EnvVarPodName), types.UID(os.Getenv(common.EnvVarPodUID)),
		os.Getenv(common.EnvVarWorkflowName), types.UID(os.Getenv(common.EnvVarWorkflowUID)),
		os.Getenv(common.EnvVarNodeID), namespace, nil, template, false, time.Time{}, 0, 0)

	ctx := context.Background()
	step.InitializeOutput(ctx)
	err = run(ctx, &step)
	step.FinalizeOutput(ctx)
	check(err)
}

func run(ctx context.Context, step *executor.WorkflowExecutor) error {
	resource, manifest := step.Template.Resource, filepath.Join(os.Getenv("HOME"), "manifest.yaml")
	if err := os.WriteFile(manifest, []byte(resource.Manifest), 0o600); err != nil {
		return err
	}
	namespace, name, link, err := step.ExecResource(resource.Action, manifest, resource.Flags)
	if err != nil || resource.Action == "delete" {
		return err
	}
	if err := step.WaitResource(ctx, namespace, name, link); err != nil {
		return err
	}
	return step.SaveResourceParameters(ctx, namespace, name)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
