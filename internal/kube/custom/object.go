package custom

import (
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"
)

// Object is a custom resource of any of the Kinds.
type Object struct {
	Kind              Kind `json:"-"`
	metav1.ObjectMeta `json:"metadata"`
	// Spec is searched as text, since each kind has its volumes in other places.
	Spec   json.RawMessage `json:"spec"`
	Status Status          `json:"status"`
}

// Parse leaves out a status field of the wrong shape, so that one odd object cannot fail a whole list.
func (k Kind) Parse(data []byte) (*Object, error) {
	object := &Object{Kind: k}
	err := kjson.UnmarshalCaseSensitivePreserveInts(data, object)
	if wrongShape, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrongShape.Field != "" {
		err = nil
	}
	if err != nil {
		return nil, fmt.Errorf("decode a %s: %w", k.Name, err)
	}
	return object, nil
}

// GetObjectKind lets an Object travel in a watch event.
func (*Object) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject shares the spec and status, which nothing changes after decoding.
func (o *Object) DeepCopyObject() runtime.Object {
	return &Object{Kind: o.Kind, ObjectMeta: *o.DeepCopy(), Spec: o.Spec, Status: o.Status}
}
