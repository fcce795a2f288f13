package claude

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cordon/internal/home"
	"cordon/internal/host"
	"cordon/internal/voice"
)

const (
	jobsName = "jobs"
	maxJobs  = 1000 // that are looked at
)

// registries are the folders inside in which clients list each other by process
// id. Two launches have the same ids, so each needs its own.
func (c Client) registries() []string {
	return host.Under(filepath.Join(c.dirs.Home, configName), "sessions", "daemon")
}

// inUse reports whether the real client has ever run, on the host or in a private home.
// Where it has not, a launch is spared the mounts.
func (c Client) inUse(privateHome string) bool {
	return host.StampOf(c.global) != "" || host.StampOf(filepath.Join(privateHome, globalName)) != ""
}

// CheckForeground refuses a client that would report a job as started and then
// return, which ends the launch and the job with it.
func CheckForeground(args []string) error {
	options, _ := splitArgs(args[1:])
	if filepath.Base(args[0]) != Name || !slices.ContainsFunc(options, func(o option) bool { return o.name == "--bg" || o.name == "--background" }) {
		return nil
	}
	return voice.Advise(errors.New("a background job cannot outlive its launch, so --bg would end it at once"),
		"start `cordon run -- bash` and use claude --bg in there, or run: claude -p PROMPT &")
}

// Job is a conversation that a client had put in the background.
type Job struct {
	Name    string `json:"name"`
	Intent  string `json:"intent"`
	State   string `json:"state"`
	Session string `json:"sessionId"`
}

// UnfinishedJobs lists those that were active in a private home after a time, and never ended.
func UnfinishedJobs(h home.Home, after time.Time) (jobs []Job) {
	dir := filepath.Join(configName, jobsName)
	if host.StampOf(filepath.Join(h.Dir(), dir)) == "" {
		return nil
	}
	root, err := os.OpenRoot(h.Dir())
	if err != nil {
		return nil
	}
	defer root.Close()
	names, _ := entries(root, dir) // then the client cannot keep any either
	slices.Sort(names)
	for _, name := range names[:min(len(names), maxJobs)] {
		path := filepath.Join(dir, name, "state.json")
		if info, err := root.Lstat(path); err != nil || info.ModTime().Before(after) {
			continue
		}
		data, _ := host.ReadIn(h.Dir(), path, 1<<20)
		if job := decode[Job](data); isSessionID(job.Session) && !slices.Contains([]string{"done", "failed", "stopped"}, job.State) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// SavedIn reports whether a private home has a conversation of the job's to resume.
func (j Job) SavedIn(h home.Home) bool {
	privateHome, err := os.OpenRoot(h.Dir())
	if err != nil {
		return false
	}
	defer privateHome.Close()
	dir := filepath.Join(configName, transcriptsName)
	folders, _ := entries(privateHome, dir)
	return slices.ContainsFunc(folders[:min(len(folders), maxJobs)], func(folder string) bool {
		f, _, err := host.OpenRegular(privateHome, filepath.Join(dir, folder, j.Session+".jsonl"), os.O_RDONLY)
		if err != nil {
			return false
		}
		defer f.Close()
		return openingOf(f).Cwd != ""
	})
}
