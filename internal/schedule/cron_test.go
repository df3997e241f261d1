package schedule

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/require"

	"github.com/ebb-project/ebb/operation"
)

// monday is noon UTC on Monday 2 March 2026.
var monday = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func parseWords(words []string) (operation.Request, error) {
	if slices.Contains(words, "--bad") {
		return operation.Request{}, errors.New("unknown flag: --bad")
	}
	return operation.Request{Kind: operation.Kind(words[0]), Approved: slices.Contains(words, "--yes"), Timeout: time.Hour}, nil
}

func define(expression, zone string) (Schedule, error) {
	return New(Definition{Name: "a", Cron: expression, TimeZone: zone, Command: "reconcile --yes"}, parseWords)
}

func TestCronMeansWhatACrontabDoes(t *testing.T) {
	for _, c := range []struct{ cron, zone, want string }{
		{"0 19 * * mon-fri", "", "Mon 2 Mar 19:00, Tue 3 Mar 19:00, Wed 4 Mar 19:00"},
		{"0 0 4 * FRI", "", "Wed 4 Mar 00:00, Fri 6 Mar 00:00, Fri 13 Mar 00:00"},
		{"0 0 1-31 * fri", "", "Tue 3 Mar 00:00, Wed 4 Mar 00:00, Thu 5 Mar 00:00"},
		{"0 0 30 2 1", "", "Mon 1 Feb 00:00, Mon 8 Feb 00:00, Mon 15 Feb 00:00"},
		{"0 0 * * 7", "", "Sun 8 Mar 00:00, Sun 15 Mar 00:00, Sun 22 Mar 00:00"},
		{"0 0 * * 5-7", "", "Fri 6 Mar 00:00, Sat 7 Mar 00:00, Sun 8 Mar 00:00"},
		{"0 0 * * 3-7/2", "", "Wed 4 Mar 00:00, Fri 6 Mar 00:00, Sun 8 Mar 00:00"},
		{"0 0 */10 * *", "", "Wed 11 Mar 00:00, Sat 21 Mar 00:00, Tue 31 Mar 00:00"},
		{" */25\t08 * * * ", "", "Tue 3 Mar 08:00, Tue 3 Mar 08:25, Tue 3 Mar 08:50"},
		{"0 0 29 feb *", "", "Tue 29 Feb 00:00, Sun 29 Feb 00:00, Fri 29 Feb 00:00"},
		{"@weekly", "", "Sun 8 Mar 00:00, Sun 15 Mar 00:00, Sun 22 Mar 00:00"},
		// It is already Tuesday in Auckland, and Monday 07:00 there is Sunday in UTC.
		{"0 7 * * mon,tue", "Pacific/Auckland", "Tue 3 Mar 07:00, Mon 9 Mar 07:00, Tue 10 Mar 07:00"},
	} {
		s, err := define(c.cron, c.zone)
		require.NoError(t, err)
		var runs []string
		for _, run := range s.Next(monday) {
			runs = append(runs, run.Format("Mon 2 Jan 15:04"))
		}
		require.Equal(t, c.want, strings.Join(runs, ", "), c.cron)
	}
}

func TestWhatACrontabWouldNotMeanIsRefused(t *testing.T) {
	for expression, cause := range map[string]string{
		"": "0 fields", "0 0 0 * * *": "6 fields", "@reboot": "shorthands", "@every 1h": "shorthands", "CRON_TZ=UTC 0 0 * * *": "--time-zone",
		"60 * * * *": "minute", "5/10 * * * *": "minute", "1,,2 * * * *": "minute", "*/0 * * * *": "minute", "*-5 * * * *": "minute",
		"0 24 * * *": "hour", "0 22-2 * * *": "hour", "0 0 0 * *": "day of month", "0 0 L * *": "day of month", "0 0 ? * 1": "day of month",
		"0 0 * 13 *": "month", "0 0 * * 8": "day of week", "0 0 * * 1#2": "day of week", "0 0 * * fri-mon": "day of week",
		"0 0 * * monday": "day of week", "0 0 * * 0mon": "day of week", "0 0 * * 0*": "day of week",
		"0 0 */2 * mon": "crons disagree", "0 0 1 * */2": "crons disagree", "0 0 30 2 *": "never",
	} {
		_, err := define(expression, "")
		require.ErrorContains(t, err, cause, expression)
	}
}

// Temporal's calendar and the cron library's share no code.
func TestTemporalFiresWhenAnotherCronWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	field := func(low, high int) string {
		a, b := low+random.IntN(high-low+1), low+random.IntN(high-low+1)
		forms := []string{"*", fmt.Sprint(a), fmt.Sprintf("%d,%d", a, b), fmt.Sprintf("%d-%d/%d", min(a, b), max(a, b), 1+random.IntN(4))}
		return forms[random.IntN(len(forms))]
	}
	for range 1000 {
		expression := strings.Join([]string{field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 6)}, " ")
		s, err := define(expression, "Asia/Kolkata")
		require.NoError(t, err)
		other, err := cron.ParseStandard("CRON_TZ=Asia/Kolkata " + expression)
		require.NoError(t, err)
		runs, err := nextRuns(s.spec(), monday, 20)
		require.NoError(t, err)
		require.Len(t, runs, 20)
		want := monday
		for _, run := range runs {
			want = other.Next(want)
			require.True(t, want.Equal(run), "%s: %s, not %s", expression, run, want)
		}
	}
}

// FuzzCron checks that Temporal fires at times that match, and misses none that another cron would fire at.
func FuzzCron(f *testing.F) {
	for _, seed := range []string{"0 19 * * mon-fri", "*/5 1,2 1-7 jan 7", "@daily", "TZ= * * * *", "0 0 31 4 *"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		s, err := define(expression, "")
		if err != nil {
			return
		}
		require.NotEmpty(t, s.Next(monday))
		for _, run := range s.Next(monday) {
			require.True(t, s.crontab.matches(run), run)
		}
		// The library refuses some of what a crontab takes, such as 7 for Sunday.
		if other, err := cron.ParseStandard(s.Cron); err == nil {
			require.WithinDuration(t, other.Next(monday), s.Next(monday)[0], 0)
		}
	})
}
