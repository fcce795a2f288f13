package kernel

import "os"

// AppArmorSetting exists on kernels that can keep user namespaces from programs without a profile.
const AppArmorSetting = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

// AppArmorRestricts reports whether this one does, as on Ubuntu 24.04.
func AppArmorRestricts() bool {
	setting, _ := os.ReadFile(AppArmorSetting) // most kernels have none
	return string(setting) == "1\n"
}
