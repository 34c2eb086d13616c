package taskcontrol

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Validator checks a value against the rules of the wire format.
type Validator interface{ Validate() error }

// DecodeRequest reads a request body of at most [MaxRequestBytes] into v, a pointer to a struct, and validates it.
// A fault in the body is a [*FieldError]; [RequestCode] gives its code.
//
// Unlike encoding/json, it matches names case-sensitively, and refuses unknown, repeated and missing fields. A field
// tagged omitempty is optional, and may be neither null nor the number 0. Any other pointer is required and may be
// null. An integer is whole, from 0 to [MaxInt]. These rules apply to the caller's own structs too.
func DecodeRequest(data []byte, v Validator) error {
	return decode(data, v, MaxRequestBytes, true)
}

// DecodeResponse is [DecodeRequest] for a reply: it drops unknown fields, and takes [MaxResponseBytes].
func DecodeResponse(data []byte, v Validator) error {
	return decode(data, v, MaxResponseBytes, false)
}

func decode(data []byte, v Validator, limit int, closed bool) error {
	if len(data) > limit {
		return &FieldError{Problem: fmt.Sprintf("must be at most %d bytes", limit)}
	}
	if !utf8.Valid(data) || !json.Valid(data) {
		return &FieldError{Problem: "must be one JSON value in UTF-8"}
	}
	target := reflect.ValueOf(v).Elem()
	target.SetZero()
	if err := decodeStruct(data, target, closed); err != nil {
		return err
	}
	return v.Validate()
}

// members splits a JSON object by exact name.
func members(data []byte) (map[string]json.RawMessage, error) {
	notObject := &FieldError{Problem: "must be an object"}
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return nil, notObject
	}
	found := map[string]json.RawMessage{}
	for dec.More() {
		key, err := dec.Token()
		name, ok := key.(string)
		var value json.RawMessage
		if err != nil || !ok || dec.Decode(&value) != nil {
			return nil, notObject
		}
		if found[name] != nil {
			return nil, &FieldError{Problem: fmt.Sprintf("repeats the field %.64q", name)}
		}
		found[name] = value
	}
	return found, nil
}

func decodeStruct(data []byte, v reflect.Value, closed bool) error {
	found, err := members(data)
	if err != nil {
		return err
	}
	for _, field := range reflect.VisibleFields(v.Type()) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		optional := strings.Contains(options, "omit")
		if err := decodeField(found[name], v.FieldByIndex(field.Index), optional, closed); err != nil {
			return within(name, err)
		}
		delete(found, name)
	}
	if closed && len(found) > 0 {
		return &FieldError{Problem: fmt.Sprintf("has the unknown field %.64q", slices.Min(slices.Collect(maps.Keys(found))))}
	}
	return nil
}

func decodeField(data []byte, v reflect.Value, optional, closed bool) error {
	switch {
	case data == nil:
		return must(optional, "", "is required")
	case string(data) == "null" && !optional && v.Kind() == reflect.Pointer:
		return nil
	case string(data) == "null" && v.Type() == reflect.TypeFor[Any]():
		return nil
	}
	if err := decodeValue(data, v, closed); err != nil {
		return err
	}
	return must(!optional || !v.CanInt() || v.Int() != 0, "", "must be left out, not 0")
}

func decodeValue(data []byte, v reflect.Value, closed bool) error {
	if string(data) == "null" {
		return &FieldError{Problem: "must not be null"}
	}
	if own, ok := reflect.TypeAssert[json.Unmarshaler](v.Addr()); ok {
		return own.UnmarshalJSON(data)
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return decodeValue(data, v.Elem(), closed)
	case reflect.Struct:
		return decodeStruct(data, v, closed)
	case reflect.Slice:
		var items []json.RawMessage
		if json.Unmarshal(data, &items) != nil {
			return &FieldError{Problem: "must be an array"}
		}
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if err := decodeValue(item, v.Index(i), closed); err != nil {
				return within(strconv.Itoa(i), err)
			}
		}
		return nil
	case reflect.Int, reflect.Int64:
		n, err := strconv.ParseFloat(string(data), 64) // 1.0 and 1e3 are whole JSON numbers too
		if err != nil || n != math.Trunc(n) || n < 0 || n > MaxInt || v.OverflowInt(int64(n)) {
			return &FieldError{Problem: "must be a whole number from 0 to 2^53-1"}
		}
		v.SetInt(int64(n))
		return nil
	default:
		return must(json.Unmarshal(data, v.Addr().Interface()) == nil, "", "must be a "+v.Kind().String())
	}
}

// Any is a JSON value of any kind. Null reads as absent.
type Any json.RawMessage

// MarshalJSON returns a as it is.
func (a Any) MarshalJSON() ([]byte, error) { return json.RawMessage(a).MarshalJSON() }

// UnmarshalJSON keeps a copy of data.
func (a *Any) UnmarshalJSON(data []byte) error { return (*json.RawMessage)(a).UnmarshalJSON(data) }

// marshal leaves <, > and & alone, since escaping them would count against the limits on bytes.
func marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSpace(out.Bytes()), err
}

// textField is the string under name in the JSON object data, or "" if there is none.
func textField(data []byte, name string) string {
	found, err := members(data)
	var s string
	if cmp.Or(err, json.Unmarshal(found[name], &s)) != nil {
		return ""
	}
	return s
}
