package tenants

import (
	"bytes"
	"encoding/json"
)

// Optional is a field of a change: left out it changes nothing, and null restores the default.
type Optional[T any] struct {
	Given bool
	Value *T
}

// Set returns an Optional that sets value.
func Set[T any](value T) Optional[T] { return Optional[T]{Given: true, Value: &value} }

// UnmarshalJSON refuses unknown fields, as the API does everywhere.
func (o *Optional[T]) UnmarshalJSON(data []byte) error {
	o.Given = true
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(&o.Value)
}

// MarshalJSON writes the value or null.
func (o Optional[T]) MarshalJSON() ([]byte, error) { return json.Marshal(o.Value) }

func (o Optional[T]) applyTo(field *T, byDefault T) {
	if o.Value != nil {
		*field = *o.Value
	} else if o.Given {
		*field = byDefault
	}
}

func (o Optional[T]) applyToNullable(field **T) {
	if o.Given {
		*field = o.Value
	}
}
