package translate

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Action is the word after SYSTEM in a statement about a runner, a job or a schedule.
type Action string

// The actions.
const (
	Wait       Action = "WAIT"
	Stop       Action = "STOP"
	Start      Action = "START"
	Cancel     Action = "CANCEL"
	Retry      Action = "RETRY"
	Prioritize Action = "PRIORITIZE"
	Resolve    Action = "RESOLVE"
	Run        Action = "RUN"
	// Drop is the one that comes without SYSTEM.
	Drop Action = "DROP"
)

// ControlRunner is SYSTEM ... QUERY RUNNER.
type ControlRunner struct {
	node
	Action Action
	Name   TableName
	// Strict and All belong to Wait, and Sync to Stop.
	Strict, All, Sync bool
	// Where is a condition: for Retry on system.query_runner_log, and for Cancel on system.query_runner_jobs.
	Where string
	// The rest belong to Retry.
	Force, DryRun bool
}

// ControlJob is SYSTEM CANCEL JOB, SYSTEM PRIORITIZE JOB or SYSTEM RESOLVE JOB.
type ControlJob struct {
	node
	Action Action
	// ID and Shard are each a Literal or a Parameter.
	ID Cell
	// The rest belong to Resolve. Shard and Replica are nil for all of them.
	Shard, Replica *Cell
	AsOK           bool
}

func (p *parser) system() (Statement, error) {
	p.Take()
	word := p.Take()
	action := Action(strings.ToUpper(word.Text))
	var statement Statement
	switch {
	case word.IsAny("WAIT", "STOP", "START", "CANCEL", "RETRY") && p.Accept("QUERY", "RUNNER"):
		statement = p.controlRunner(action)
	case word.IsAny("CANCEL", "PRIORITIZE") && p.Accept("JOB"):
		statement = &ControlJob{Action: action, ID: p.wholeNumber()}
	case word.Is("RESOLVE") && p.Accept("JOB"):
		statement = p.resolveJob()
	case word.IsAny("STOP", "START", "RUN") && p.Accept("SCHEDULE"):
		statement = &ControlSchedule{Action: action, Name: p.tableName()}
	default:
		return nil, nil
	}
	p.expectEnd()
	return statement, p.err
}

func (p *parser) controlRunner(action Action) *ControlRunner {
	control := &ControlRunner{Action: action, Name: p.tableName()}
	switch action {
	case Wait:
		control.Strict = p.Accept("STRICT")
		control.All = control.Strict && p.Accept("ALL")
	case Stop:
		control.Sync = p.Accept("SYNC")
	case Cancel:
		if p.Accept("WHERE") {
			control.Where = p.until()
		}
	case Retry:
		if p.Accept("WHERE") {
			control.Where = p.until("FORCE", "DRY")
		}
		control.Force = p.Accept("FORCE")
		control.DryRun = p.Accept("DRY", "RUN")
		control.Force = control.Force || p.Accept("FORCE")
	}
	return control
}

func (p *parser) resolveJob() *ControlJob {
	control := &ControlJob{Action: Resolve, ID: p.wholeNumber()}
	if p.Accept("SHARD") {
		control.Shard = new(p.wholeNumber())
	}
	if p.Accept("REPLICA") {
		if p.Token.Kind != sqllex.String && p.Token.Kind != sqllex.Param {
			p.unexpected()
		}
		control.Replica = new(p.scalarCell())
	}
	p.expect("AS")
	control.AsOK = p.Accept("OK")
	if !control.AsOK {
		p.expect("FAILED")
	}
	return control
}

// wholeNumber takes a number in the ways that drivers write one: 7, '7', ($1::int8).
func (p *parser) wholeNumber() Cell {
	bracketed := p.Accept("(")
	if p.Token.Kind != sqllex.Number && p.Token.Kind != sqllex.String && p.Token.Kind != sqllex.Param {
		p.unexpected()
	}
	id := p.scalarCell()
	if p.Accept("::") {
		p.name()
	}
	if bracketed {
		p.expect(")")
	}
	return id
}
