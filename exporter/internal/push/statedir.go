package push

import (
	"context"
	"errors"
	"time"
)

// checkStateDirEvery is how soon the exporter notices that its state folder can, or cannot, be written.
const checkStateDirEvery = 10 * time.Second

// beginEpoch chooses this run's epoch, which is one past the stored one.
//
// If the new epoch cannot be stored, the next run would choose the same number, and the
// states of the two runs would have the same positions. The time keeps such runs apart.
// A wrong clock does no harm, since the aggregator tells an exporter that is behind.
func (p *Pusher) beginEpoch() {
	last, err := storedEpoch(p.StateDir)
	if err != nil {
		p.log.Warn("cannot read the epoch; the aggregator will supply it", "error", err)
	}
	p.epoch = last + 1
	if storeEpoch(p.StateDir, p.epoch) != nil {
		p.epoch = max(p.epoch, time.Now().UnixMilli())
	}
}

// watchStateDir checks the state folder until ctx ends, so that a fault shows before an outage needs the spool.
func (p *Pusher) watchStateDir(ctx context.Context) {
	for sleep(ctx, checkStateDirEvery) == nil {
		p.checkStateDir()
	}
}

// checkStateDir stores the epoch and opens the spool, if either is still to be done, and notes how that went.
func (p *Pusher) checkStateDir() {
	p.stateDirMu.Lock()
	defer p.stateDirMu.Unlock()
	p.mu.Lock()
	epoch := p.epoch
	p.mu.Unlock()

	var epochErr error
	stored, _ := storedEpoch(p.StateDir) // A file that cannot be read is replaced.
	if stored < epoch {
		epochErr = storeEpoch(p.StateDir, epoch)
	}
	p.noteSpoolError(errors.Join(epochErr, p.spool.Check()))
}

// noteSpoolError logs when spooling begins to fail, and when it works again. The caller holds p.stateDirMu.
func (p *Pusher) noteSpoolError(err error) {
	wasFailing := p.Stats().SpoolFailing
	switch {
	case err != nil && !wasFailing:
		p.log.Warn("cannot spool; reports go on, but an outage of the aggregator would leave a gap in history",
			"folder", p.StateDir, "error", err)
	case err == nil && wasFailing:
		p.log.Info("can spool again", "folder", p.StateDir)
	}
	p.update(func() { p.stats.SpoolFailing = err != nil })
}
