package main

import (
	"maps"
	"strings"
	"testing"
)

func TestEndpointsAsPeopleTypeThem(t *testing.T) {
	got, err := parseEndpoints(" a = https://a.example/in?token=x=y ,\r\n b=http://b.example:81,\n")
	if want := (map[string]string{"a": "https://a.example/in?token=x=y", "b": "http://b.example:81"}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBadEndpointsAreNamedWithoutTheirSecrets(t *testing.T) {
	for list, want := range map[string]string{
		", ,":                                     "it is empty",
		"a=https://a.example/x,secret":            "entry 2 is not customer=URL",
		"https://a.example/secret?k=v":            "entry 1 must start with a customer",
		"a=a.example/secret":                      "not an http or https URL",
		"a=https://a.example/secret%":             "not an http or https URL",
		"a=https://a.example,a=https://b.example": "a is listed twice",
	} {
		if _, err := parseEndpoints(list); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", list, err, want)
		}
	}
}
