package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sqskit/sqskit/internal/tool/local"
)

const (
	warmUp     = 30
	warmRounds = 300
	fifoRounds = 40
	coldRounds = 41
)

var (
	standard = workload{messages: 10, bytes: 500}
	fifo     = workload{messages: 10, bytes: 500, groups: 5}
)

// A contender is a program and what was measured of it.
type contender struct {
	program local.Program
	process *local.Process

	warm, fifo, cold []time.Duration
	cpu              time.Duration
	peakMiB          float64
	bill             bill // of the dearest warm batch
	calls            int  // of all warm batches
}

// compare measures the contenders in turns, so that whatever else the machine
// is doing falls on all alike. They are sqskit, bare Go, Powertools, and
// sqskit with a gate.
func compare(ctx context.Context, aws *fakeAWS, programs []local.Program) (err error) {
	var all []*contender
	for _, program := range programs {
		c := &contender{program: program}
		if c.process, err = program.Start(ctx); err != nil {
			return err
		}
		defer c.process.Close()
		all = append(all, c)
	}
	rounds := func(n int, measure func(*contender) error) {
		for i := 0; i < n*len(all) && err == nil; i++ {
			err = measure(all[i%len(all)])
		}
	}
	timed := func(w workload, p *local.Process, into *[]time.Duration) error {
		took, err := w.invoke(ctx, p, w.event())
		*into = append(*into, took)
		return err
	}

	rounds(warmUp, func(c *contender) error { return timed(standard, c.process, new([]time.Duration)) })
	rounds(1, func(c *contender) error { c.cpu = -cpu(c.process); return nil })
	rounds(warmRounds, func(c *contender) error {
		aws.takeBill()
		err := timed(standard, c.process, &c.warm)
		b := aws.takeBill()
		c.calls += b.calls
		c.bill = bill{max(c.bill.calls, b.calls), max(c.bill.writeUnits, b.writeUnits)}
		return err
	})
	rounds(1, func(c *contender) error { c.cpu += cpu(c.process); return nil })
	rounds(fifoRounds, func(c *contender) error { return timed(fifo, c.process, &c.fifo) })
	rounds(1, func(c *contender) (err error) { c.peakMiB, err = peakMiB(c.process); return err })
	rounds(coldRounds, func(c *contender) error {
		event, start := standard.event(), time.Now()
		p, err := c.program.Start(ctx)
		if err != nil {
			return err
		}
		defer p.Close()
		_, err = standard.invoke(ctx, p, event)
		c.cold = append(c.cold, time.Since(start))
		return err
	})
	if err == nil {
		printComparison(all[:3])
		printGate(all[3], all[0])
	}
	return err
}

func printComparison(all []*contender) {
	fmt.Println("| Figure | sqskit | Bare Go | Powertools TS | sqskit / bare Go | Target |\n|---|---|---|---|---|---|")
	row := rowsOf(all)
	row("Warm batch", "%.1f ms", 1.05, func(c *contender) float64 { return median(c.warm) })
	row("FIFO batch, 5 groups", "%.1f ms", 1.05, func(c *contender) float64 { return median(c.fifo) })
	row("Cold start and first batch", "%.1f ms", 1.15, func(c *contender) float64 { return median(c.cold) })
	row("CPU per message", "%.2f ms", 1.25, func(c *contender) float64 { return milliseconds(c.cpu) / float64(warmRounds*standard.messages) })
	row("Peak memory", "%.1f MiB", 1.3, func(c *contender) float64 { return c.peakMiB })
	row("AWS calls per batch", "%.0f", 1, func(c *contender) float64 { return float64(c.bill.calls) })
	row("Write units per batch", "%.0f", 1, func(c *contender) float64 { return float64(c.bill.writeUnits) })
}

func printGate(gated, plain *contender) {
	fmt.Println("\n| Figure | With a gate | Without | Ratio | Target |\n|---|---|---|---|---|")
	row := rowsOf([]*contender{gated, plain})
	row("Warm batch", "%.1f ms", 1.05, func(c *contender) float64 { return median(c.warm) })
	row("Mean AWS calls per batch", "%.2f", 1.05, func(c *contender) float64 { return float64(c.calls) / warmRounds })
}

// rowsOf returns a function that prints one figure of each contender, and the
// ratio of the first to the second.
func rowsOf(all []*contender) func(name, format string, target float64, figure func(*contender) float64) {
	return func(name, format string, target float64, figure func(*contender) float64) {
		fmt.Printf("| %s |", name)
		for _, c := range all {
			fmt.Printf(" "+format+" |", figure(c))
		}
		ratio, verdict := figure(all[0])/figure(all[1]), ""
		if ratio > target {
			verdict = ", MISSED"
		}
		fmt.Printf(" %.2f | %.2f%s |\n", ratio, target, verdict)
	}
}
