package translate

import (
	"strings"

	"github.com/clickrunner/clickrunner/internal/sqllex"
)

// Action is the word after SYSTEM in a statement about a runner or a job.
type Action string

// The actions.
const (
	Wait       Action = "WAIT"
	Stop       Action = "STOP"
	Start      Action = "START"
	Cancel     Action = "CANCEL"
	Retry      Action = "RETRY"
	Prioritize Action = "PRIORITIZE"
)

// ControlRunner is SYSTEM ... QUERY RUNNER.
type ControlRunner struct {
	node
	Action Action
	Name   TableName
	// Strict belongs to Wait.
	Strict bool
	// Where belongs to Retry: a condition on system.query_runner_log.
	Where string
}

// ControlJob is SYSTEM CANCEL JOB or SYSTEM PRIORITIZE JOB.
type ControlJob struct {
	node
	Action Action
	// ID is a Literal or a Parameter.
	ID Cell
}

func (p *parser) system() (Statement, error) {
	p.Take()
	word := p.Take()
	action := Action(strings.ToUpper(word.Text))
	var statement Statement
	switch {
	case word.IsAny("WAIT", "STOP", "START", "CANCEL", "RETRY") && p.Accept("QUERY", "RUNNER"):
		control := &ControlRunner{Action: action, Name: p.tableName()}
		control.Strict = action == Wait && p.Accept("STRICT")
		if action == Retry && p.Accept("WHERE") {
			control.Where = p.until()
		}
		statement = control
	case word.IsAny("CANCEL", "PRIORITIZE") && p.Accept("JOB"):
		statement = &ControlJob{Action: action, ID: p.jobID()}
	default:
		return nil, nil
	}
	p.expectEnd()
	return statement, p.err
}

// jobID takes a number in the ways that drivers write one: 7, '7', ($1::int8).
func (p *parser) jobID() Cell {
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
