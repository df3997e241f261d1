package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/ebb-project/ebb/operation"
)

// pausedWithAll starts the note of a schedule that PauseAll paused, by which ResumeAll knows it.
const pausedWithAll = "paused with cancel --all by "

// pausing is a state to put schedules in, with the note that shows it.
type pausing struct {
	paused bool
	note   string
}

func resumedBy(by operation.Identity) pausing { return pausing{note: "resumed by " + by.String()} }

func (p pausing) shownBy(one Installed) bool { return one.Paused == p.paused && one.Note == p.note }

func (s Store) send(ctx context.Context, name string, p pausing) error {
	if p.paused {
		return failure("pausing", name, s.handle(ctx, name).Pause(ctx, client.SchedulePauseOptions{Note: p.note}))
	}
	return failure("resuming", name, s.handle(ctx, name).Unpause(ctx, client.ScheduleUnpauseOptions{Note: p.note}))
}

// Pause stops a schedule from starting runs. Those that fall due meanwhile are not made up.
func (s Store) Pause(ctx context.Context, name string, by operation.Identity) (Installed, error) {
	return s.setOne(ctx, name, pausing{true, "paused by " + by.String()})
}

// Resume undoes Pause.
func (s Store) Resume(ctx context.Context, name string, by operation.Identity) (Installed, error) {
	return s.setOne(ctx, name, resumedBy(by))
}

func (s Store) setOne(ctx context.Context, name string, p pausing) (Installed, error) {
	if err := s.send(ctx, name, p); err != nil {
		return Installed{}, err
	}
	return s.awaitOne(ctx, name, p.shownBy)
}

func (s Store) awaitOne(ctx context.Context, name string, shown func(Installed) bool) (found Installed, err error) {
	err = await(ctx, func(ctx context.Context) (bool, error) {
		all, err := s.List(ctx)
		i := slices.IndexFunc(all, func(one Installed) bool { return one.Name == name && shown(one) })
		if i >= 0 {
			found = all[i]
		}
		return i >= 0, err
	})
	return found, err
}

// PauseAll pauses every schedule that can change a pool's size, and names them.
// One that a person had paused is left as it is, so that ResumeAll leaves it too.
func (s Store) PauseAll(ctx context.Context, by operation.Identity) ([]string, error) {
	return s.setAll(ctx, pausing{true, pausedWithAll + by.String()}, func(one Installed) bool {
		return !one.Paused && !strings.HasPrefix(one.Command, string(operation.Reconcile))
	})
}

// ResumeAll resumes the schedules that PauseAll paused, and names them.
func (s Store) ResumeAll(ctx context.Context, by operation.Identity) ([]string, error) {
	return s.setAll(ctx, resumedBy(by), func(one Installed) bool { return one.Paused && strings.HasPrefix(one.Note, pausedWithAll) })
}

// setAll tells every chosen schedule before it waits for any, and a failure holds up no other: this is the emergency stop.
func (s Store) setAll(ctx context.Context, p pausing, chosen func(Installed) bool) (told []string, err error) {
	all, err := s.List(ctx)
	for _, one := range all {
		if !chosen(one) {
			continue
		}
		if failed := s.send(ctx, one.Name, p); failed != nil {
			err = errors.Join(err, failed)
		} else {
			told = append(told, one.Name)
		}
	}
	if len(told) == 0 {
		return nil, err
	}
	return told, errors.Join(err, await(ctx, func(ctx context.Context) (bool, error) {
		all, err := s.List(ctx)
		return !slices.ContainsFunc(all, func(one Installed) bool { return slices.Contains(told, one.Name) && !p.shownBy(one) }), err
	}))
}

// Run starts a run now, even if the schedule is paused, and gives its workflow id.
func (s Store) Run(ctx context.Context, name string) (string, error) {
	handle := s.handle(ctx, name)
	before, err := handle.Describe(ctx)
	if err != nil {
		return "", failure("reading", name, err)
	}
	// A run's id holds its second, so a second run within that second would be dropped.
	if recent := before.Info.RecentActions; len(recent) > 0 {
		time.Sleep(min(time.Until(recent[len(recent)-1].ScheduleTime.Add(time.Second)), time.Second))
	}
	// Where runs overlap the pool's lock decides and says so; the schedule's own policy would drop or queue this one in silence.
	if err := handle.Trigger(ctx, client.ScheduleTriggerOptions{Overlap: enumspb.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL}); err != nil {
		return "", failure("running", name, err)
	}
	var id string
	err = await(ctx, func(ctx context.Context) (bool, error) {
		after, err := handle.Describe(ctx)
		if err != nil || after.Info.NumActions == before.Info.NumActions {
			return false, failure("reading", name, err)
		}
		id = after.Info.RecentActions[len(after.Info.RecentActions)-1].StartWorkflowResult.WorkflowID
		return true, nil
	})
	return id, err
}

// Skip takes out the next run that is not skipped already.
func (s Store) Skip(ctx context.Context, name string) (Installed, error) {
	var skipped time.Time
	err := s.edit(ctx, name, func(current *client.ScheduleDescription) error {
		spec := current.Schedule.Spec
		zone, err := time.LoadLocation(spec.TimeZoneName)
		if err != nil {
			return err
		}
		spec.Skip = slices.DeleteFunc(spec.Skip, func(c client.ScheduleCalendarSpec) bool { return isPast(c, zone) })
		i := slices.IndexFunc(current.Info.NextActionTimes, time.Now().Before)
		switch {
		case current.Schedule.State.Paused || i < 0:
			return errors.New("it is paused, and has no next run")
		case len(spec.Skip) >= listedCalendars:
			return fmt.Errorf("%d runs are skipped already: pause it instead", len(spec.Skip))
		}
		skipped = current.Info.NextActionTimes[i].In(zone)
		spec.Skip = append(spec.Skip, calendarOf(skipped))
		return nil
	})
	if err != nil {
		return Installed{}, failure("skipping a run of", name, err)
	}
	return s.awaitOne(ctx, name, func(one Installed) bool { return len(one.Next) == 0 || one.Next[0].After(skipped) })
}

// Unskip puts back every skipped run.
func (s Store) Unskip(ctx context.Context, name string) (Installed, error) {
	err := s.edit(ctx, name, func(current *client.ScheduleDescription) error {
		current.Schedule.Spec.Skip = nil
		return nil
	})
	if err != nil {
		return Installed{}, failure("updating", name, err)
	}
	return s.awaitOne(ctx, name, func(one Installed) bool { return len(one.Skipped) == 0 })
}

// calendarOf matches one reading of the wall clock.
func calendarOf(t time.Time) client.ScheduleCalendarSpec {
	only := func(n int) []client.ScheduleRange { return []client.ScheduleRange{{Start: n}} }
	return client.ScheduleCalendarSpec{
		Year: only(t.Year()), Month: only(int(t.Month())), DayOfMonth: only(t.Day()), Hour: only(t.Hour()), Minute: only(t.Minute()),
	}
}

// isPast reports whether c was made by calendarOf, for a time that has gone by.
func isPast(c client.ScheduleCalendarSpec, zone *time.Location) bool {
	var parts []int
	for _, ranges := range [][]client.ScheduleRange{c.Year, c.Month, c.DayOfMonth, c.Hour, c.Minute} {
		if len(ranges) != 1 || ranges[0].End > ranges[0].Start {
			return false
		}
		parts = append(parts, ranges[0].Start)
	}
	return time.Date(parts[0], time.Month(parts[1]), parts[2], parts[3], parts[4], 0, 0, zone).Before(time.Now())
}
