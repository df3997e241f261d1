package azuresim

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebb-project/ebb/tests/sandbox/fleet"
)

// operation is a write that lasts until the machines that it touched have settled.
type operation struct {
	group     *fleet.Group
	machines  []*fleet.Machine
	notBefore time.Time
	// failed means that some machine found no capacity. The caller learns of it only at the end.
	failed  bool
	settled bool
}

func (o *operation) done() bool {
	changing := func(m *fleet.Machine) bool {
		return m.State == fleet.Pending || m.State == fleet.Stopping || m.State == fleet.Terminating
	}
	o.settled = o.settled || (time.Now().After(o.notBefore) && !slices.ContainsFunc(o.machines, changing))
	return o.settled
}

const allocationFailed = "Allocation failed. We do not have sufficient capacity for the requested VM size in this region."

// begin starts an operation for whatever this request has done to the group. The body is read afterwards.
func (c call) begin(g *fleet.Group, shortage fleet.Shortage, status int, body func(*fleet.Group) object) reply {
	op := &operation{group: g, failed: shortage != "", notBefore: time.Now().Add(c.fleet.Options.Stop)}
	for _, event := range c.Events[c.firstEvent:] {
		op.machines = append(op.machines, c.Machine(event.Machine))
		op.failed = op.failed || event.Fate == fleet.LaunchFailed
	}
	// Real poll URLs carry a signature of about this size, which a client has to store.
	link := fmt.Sprintf("%s/subscriptions/%s%s%d?api-version=%s&s=%s",
		c.origin(), Subscription, operationsPath, len(c.operations), c.query("api-version"), strings.Repeat("0", 3000))
	c.operations = append(c.operations, op)

	answer := reply{status: status, header: http.Header{"Azure-Asyncoperation": {link}, "Retry-After": {"1"}}}
	if body != nil {
		answer.body = body(g)
	} else {
		answer.header.Set("Location", link+"&monitor=true")
	}
	return answer
}

func (c call) getOperation() reply {
	index, err := strconv.Atoi(c.request.PathValue("operation"))
	if err != nil || index < 0 || index >= len(c.operations) {
		return c.notFound()
	}
	// The Location URL answers in status codes; the Azure-AsyncOperation URL answers in its body.
	monitor, again := c.query("monitor") != "", http.Header{"Retry-After": {"1"}}
	switch op := c.operations[index]; {
	case !op.done() && monitor:
		return reply{status: http.StatusAccepted, header: again}
	case !op.done():
		return reply{status: http.StatusOK, header: again, body: object{"status": "InProgress"}}
	case op.failed:
		return reply{
			status: choose(monitor, http.StatusConflict, http.StatusOK),
			body:   object{"status": "Failed", "error": problem("AllocationFailed", allocationFailed)},
		}
	}
	return ok(choose(monitor, nil, object{"status": "Succeeded"}))
}

func (c call) lastOperation(g *fleet.Group) (op *operation, number int) {
	for i, op := range slices.Backward(c.operations) {
		if op.group == g {
			return op, i + 1
		}
	}
	return &operation{}, 0
}

func (c call) busy(g *fleet.Group) bool {
	op, _ := c.lastOperation(g)
	return !op.done()
}

func (c call) provisioningState(g *fleet.Group) string {
	switch op, _ := c.lastOperation(g); {
	case !op.done():
		return "Updating"
	case op.failed:
		return "Failed"
	}
	return "Succeeded"
}

// etag changes with every write to the group and with every fate of one of its machines.
func (c call) etag(g *fleet.Group) string {
	_, version := c.lastOperation(g)
	for _, event := range c.Events {
		if event.Group == g.Name {
			version++
		}
	}
	return strconv.Quote(strconv.Itoa(version))
}

func conflict() reply {
	return failure(http.StatusConflict, "OperationNotAllowed", "The operation is not allowed because another operation is in progress on the resource.")
}

func overQuota(g *fleet.Group, more int, status int, code string) reply {
	return failure(status, code, "Operation could not be completed as it results in exceeding approved standardDSv5Family Cores quota. "+
		"Additional details - Deployment Model: Resource Manager, Location: %s, Current Limit: %d, Current Usage: %d, Additional Required: %d, (Minimum) New Limit Required: %d.",
		Location, g.Quota*vmCores, g.On()*vmCores, more*vmCores, (g.On()+more)*vmCores)
}
