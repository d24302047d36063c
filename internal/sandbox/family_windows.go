package sandbox

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A family is a job object that holds a program and its descendants.
// Windows ends them when its handle closes, which it does however this process dies.
type family struct {
	mu  sync.Mutex
	job windows.Handle
}

// A reaper has nothing to do where there are job objects.
type reaper struct{}

func startReaper(string) (*reaper, error) { return &reaper{}, nil }

func (*reaper) close() {}

// RunHelper returns at once, since Windows needs no helper.
func RunHelper() {}

// startDirectly starts the command, and puts it in a job. What it starts in the instant between the two is missed.
func (p *Process) startDirectly() error {
	if err := p.cmd.Start(); err != nil {
		return err
	}
	if err := p.family.enclose(p.cmd.Process.Pid); err != nil {
		_ = p.cmd.Process.Kill()
		_ = p.Wait()
		return fmt.Errorf("putting it in a job object: %w", err)
	}
	return nil
}

func (f *family) enclose(pid int) (err error) {
	f.job, err = windows.CreateJobObject(nil, nil)
	if err != nil {
		return err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(f.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	return errors.Join(windows.AssignProcessToJobObject(f.job, process), windows.CloseHandle(process))
}

// terminate is kill, since Windows cannot ask a process to end.
func (f *family) terminate() { f.kill() }

func (f *family) kill() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.job != 0 {
		_ = windows.TerminateJobObject(f.job, 1)
	}
}

func (f *family) release(*reaper) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.job != 0 {
		_ = windows.CloseHandle(f.job)
		f.job = 0
	}
}
