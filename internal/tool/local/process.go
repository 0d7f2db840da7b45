package local

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"
)

const (
	initLimit  = 10 * time.Second // Lambda's; after it, start-up gets the function's timeout too
	maxLogLine = 256 << 10        // longer lines are split
)

// ErrTimeout is in the error of an invocation that ran past its deadline.
var ErrTimeout = errors.New("the function timed out")

// Program is anything that speaks Lambda's Runtime API.
type Program struct {
	Command []string
	Dir     string
	Env     []string // all of it, but for AWS_LAMBDA_RUNTIME_API
	ARN     string
	Timeout time.Duration

	// OutliveTimeout leaves a process running after an invocation has timed
	// out, as Lambda's Managed Instances do.
	OutliveTimeout bool

	// Output, if not nil, gets each line of standard output and error that is
	// not empty. An invocation returns only after its lines.
	Output func(line string)
}

// Process is one execution environment. Ready and Invoke may not overlap.
type Process struct {
	program Program
	api     *runtimeAPI
	pid     int
	kill    func()
	idle    bool // it has asked for an invocation

	exited  chan struct{} // closed once it has ended, and its output is read
	exitErr error

	output  *os.File      // the process's end of its pipe
	mark    string        // a line that only flush writes there
	flushed chan struct{} // mark has been read
}

// Start runs the program, and returns once it asks for its first invocation.
func (program Program) Start(ctx context.Context) (*Process, error) {
	p := &Process{program: program, exited: make(chan struct{}), mark: rand.Text(), flushed: make(chan struct{}, 1)}
	if err := p.launch(ctx); err != nil {
		return nil, fmt.Errorf("start the function: %w", err)
	}
	limit := initLimit + program.Timeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it asked for no invocation in %v; does main call handler.Start or lambda.Start?", limit))
	defer cancel()
	if err := p.Ready(ctx); err != nil {
		p.Close()
		return nil, fmt.Errorf("start the function: %w", err)
	}
	return p, nil
}

func (p *Process) launch(ctx context.Context) (err error) {
	if p.api, err = newRuntimeAPI(ctx, p.program.ARN); err != nil {
		return err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return errors.Join(err, p.api.Close())
	}
	cmd := exec.Command(p.program.Command[0], p.program.Command[1:]...) //nolint:noctx // Close ends it
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.program.Dir, w, w
	cmd.Env = append([]string{"AWS_LAMBDA_RUNTIME_API=" + p.api.Addr}, p.program.Env...)
	kill, err := contain(cmd)
	if err != nil {
		return errors.Join(err, r.Close(), w.Close(), p.api.Close())
	}
	p.pid, p.kill, p.output = cmd.Process.Pid, sync.OnceFunc(kill), w

	read := make(chan struct{})
	go func() {
		defer close(read)
		p.readOutput(r)
	}()
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
		p.exitErr = fmt.Errorf("the process ended: %v", cmd.ProcessState)
		p.kill() // its children
		_ = p.api.Close()
		_ = w.Close()
		_ = r.SetReadDeadline(time.Now().Add(5 * time.Second)) // a daemon of its own may hold the pipe
		<-read
	}()
	return nil
}

func (p *Process) readOutput(pipe *os.File) {
	defer pipe.Close()
	for r := bufio.NewReaderSize(pipe, maxLogLine); ; {
		line, _, err := r.ReadLine()
		switch {
		case err != nil:
			return
		case string(line) == p.mark:
			p.flushed <- struct{}{}
		case len(line) > 0 && p.program.Output != nil:
			p.program.Output(string(line))
		}
	}
}

// flush waits until all that the process has written so far has been read.
func (p *Process) flush() {
	_, _ = p.output.WriteString("\n" + p.mark + "\n") // fails only once it has ended
	select {
	case <-p.flushed:
	case <-p.exited:
	}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.pid }

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Ready waits until the process can take an invocation. It fails if the process ends.
func (p *Process) Ready(ctx context.Context) error {
	if p.idle && !p.Ended() {
		return nil
	}
	select {
	case <-p.api.asked:
		p.idle = true
		return nil
	case <-p.exited:
		return p.exitErr
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Invoke sends a payload and returns the response. Its error is the function's
// own, a timeout, or the end of the process.
func (p *Process) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	if err := p.Ready(ctx); err != nil {
		return nil, err
	}
	p.idle = false
	defer p.flush()
	ctx, cancel := context.WithTimeoutCause(ctx, p.program.Timeout, fmt.Errorf("%w after %v", ErrTimeout, p.program.Timeout))
	defer cancel()
	deadline, _ := ctx.Deadline()
	answered := p.api.offer(payload, deadline)
	select {
	case a := <-answered:
		return a.body, a.err
	case <-p.exited:
		if len(answered) > 0 { // after a panic, the runtime reports it and exits
			a := <-answered
			return a.body, a.err
		}
		return nil, p.exitErr
	case <-ctx.Done():
		if !p.program.OutliveTimeout {
			p.Close()
		}
		return nil, context.Cause(ctx)
	}
}

// Close kills the process and its children, and waits for it to end.
func (p *Process) Close() {
	p.kill()
	<-p.exited
}
