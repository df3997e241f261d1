package engine

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/server/common/log"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	logMegabytes = 5
	// diskFailureMemory is how long after a failed write other failures are put down to the disk.
	diskFailureMemory = 10 * time.Second
)

// serverLog keeps the server's log off the terminal, and picks out the two things in it that the
// user must hear of: a disk that takes no more, and the server giving up.
type serverLog struct {
	dir    stateDir
	notice func(string)
	file   *lumberjack.Logger
	logger log.Logger

	lastDiskFailure atomic.Pointer[time.Time]
}

func newServerLog(dir stateDir, notice func(string)) *serverLog {
	l := &serverLog{
		dir:    dir,
		notice: notice,
		file:   &lumberjack.Logger{Filename: dir.path(logFile), MaxSize: logMegabytes, MaxBackups: 1},
	}
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime = zapcore.ISO8601TimeEncoder
	core := zapcore.NewCore(zapcore.NewJSONEncoder(encoding), zapcore.AddSync(l), zapcore.WarnLevel)
	l.logger = log.NewZapLogger(zap.New(core, zap.ErrorOutput(zapcore.AddSync(io.Discard)), zap.WithFatalHook(l)))
	return l
}

// Write takes one line of the log. Only here does SQLite's own error show: the server's
// callers are told no more than that it is unavailable.
func (l *serverLog) Write(line []byte) (int, error) {
	if isDiskFailure(string(line)) {
		known := l.diskIsFailing()
		l.lastDiskFailure.Store(new(time.Now()))
		if !known {
			l.notice(l.dir.diskError().Error())
		}
	}
	return l.file.Write(line)
}

// OnWrite follows a fatal entry. The server requires that the process end, and would end it silently.
func (l *serverLog) OnWrite(entry *zapcore.CheckedEntry, _ []zapcore.Field) {
	l.notice(fmt.Sprintf("the embedded engine stopped: %s; see %s, then repeat the command to resume",
		entry.Message, l.dir.path(logFile)))
	os.Exit(1)
}

func (l *serverLog) diskIsFailing() bool {
	last := l.lastDiskFailure.Load()
	return last != nil && time.Since(*last) < diskFailureMemory
}

// isDiskFailure goes by the text because the server flattens the errors that it passes on.
func isDiskFailure(text string) bool {
	for _, sign := range []string{
		"database or disk is full", "disk I/O error", // SQLite
		"no space left on device", "quota exceeded", "file too large", // the kernel
	} {
		if strings.Contains(text, sign) {
			return true
		}
	}
	return false
}

func (d stateDir) diskError() error {
	return fmt.Errorf("cannot write to %s: the disk is full or failing; what was recorded is safe, so free some space and repeat the command", d)
}
