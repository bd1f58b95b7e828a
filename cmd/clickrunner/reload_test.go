package main

import (
	"reflect"
	"slices"
	"testing"

	"github.com/clickrunner/clickrunner/internal/config"
)

func TestAChangeIsReloadedOrSaidToNeedARestart(t *testing.T) {
	t.Parallel()
	reloaded := []string{"Clusters", "LoadBalancing", "Users", "Dialect", "UserDialects", "LogLevel"}
	for field := range reflect.TypeFor[config.Config]().Fields() {
		if slices.Contains(reloaded, field.Name) {
			continue
		}
		var changed config.Config
		change(reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index))
		if len(needRestart(&config.Config{}, &changed)) != 1 {
			t.Errorf("a reload passes over %s in silence", field.Name)
		}
	}
}

// change gives a zero value another one.
func change(value reflect.Value) {
	switch kind := value.Kind(); {
	case value.CanInt():
		value.SetInt(1)
	case value.CanUint():
		value.SetUint(1)
	case kind == reflect.String:
		value.SetString("other")
	case kind == reflect.Bool:
		value.SetBool(true)
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
	case kind == reflect.Struct:
		change(value.Field(0))
	}
}
