package engine

import (
	"fmt"
	"io"
	"os"
	"sync"

	"go.temporal.io/server/common/log"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"gopkg.in/natefinch/lumberjack.v2"
)

const logMegabytes = 5

// serverLog keeps the server's log off the terminal, and picks out the two things in it that the
// user must hear of: a disk that takes no more, and the server giving up.
type serverLog struct {
	dir    stateDir
	notice func(string)
	logger log.Logger
	disk   diskAlarm

	mu   sync.Mutex
	file *lumberjack.Logger // nil once closed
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
	if mentionsFailedWrite(string(line)) {
		l.disk.raise()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return 0, os.ErrClosed
	}
	return l.file.Write(line)
}

// close is final. A stopped server's connections go on logging, and lumberjack would open
// the file again, though by then it is the next host's.
func (l *serverLog) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.file.Close()
	l.file = nil
	return err
}

// OnWrite follows a fatal entry. The server requires that the process end, and would end it silently.
func (l *serverLog) OnWrite(entry *zapcore.CheckedEntry, _ []zapcore.Field) {
	l.notice(fmt.Sprintf("the embedded engine stopped: %s; see %s, then repeat the command to resume",
		entry.Message, l.dir.path(logFile)))
	os.Exit(1)
}
