package main

import (
	"testing"

	"github.com/sqskit/sqskit/internal/tool/msgfile"
)

func TestTheJudgeCanFail(t *testing.T) {
	orders := []msgfile.Message{
		{MessageBody: new(`{"order":"good","postalCode":"97205"}`)},
		{MessageBody: new(`{"order":"bad","postalCode":"N/A"}`)},
	}
	one := map[string]int{"good": 1}
	if err := judge(orders, one, 0, 1); err != nil {
		t.Error(err)
	}
	for fault, err := range map[string]error{
		"no label":          judge(orders, nil, 0, 1),
		"two labels":        judge(orders, map[string]int{"good": 2}, 0, 1),
		"a bad one shipped": judge(orders, map[string]int{"good": 1, "bad": 1}, 0, 1),
		"a repeated call":   judge(orders, one, 1, 1),
		"a lost letter":     judge(orders, one, 0, 0),
	} {
		if err == nil {
			t.Errorf("it passed with %s", fault)
		}
	}
}
