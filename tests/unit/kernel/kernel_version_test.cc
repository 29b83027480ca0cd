#include "userspace/kernel/kernel_version.h"

#include <gmock/gmock.h>

namespace everflame {
namespace {

TEST(CheckKernelIsSafe, RefusesTheKernelsThatCanLockUp) {
  for (const KernelIdentity& kernel : std::vector<KernelIdentity>{
           {"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"},
           {"6.1.0-0.deb11.7-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.20-2~bpo11+1 (2023-04-23)"},
           {"6.3.0-1-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.3.7-1 (2023-06-12)"},
           {"6.2.0-39-generic", "#40-Ubuntu SMP PREEMPT_DYNAMIC Tue Nov 14 14:18:00 UTC 2023",
            "Ubuntu 6.2.0-39.40-generic 6.2.16"},
           {"5.19.0-1025-aws", "#26~22.04.1-Ubuntu SMP Mon Apr 24 01:58:15 UTC 2023"},
           {"6.1.0-1015-oem", "#15-Ubuntu SMP", "Ubuntu 6.1.0-1015.15-oem 6.1.34"},
           {"6.1.0-1036-oem", "#36-Ubuntu SMP"},  // Without its signature, nothing shows a fix.
           {"6.1.25-37.47.amzn2023.x86_64", "#1 SMP PREEMPT_DYNAMIC Mon Apr 24 23:20:16 UTC 2023"},
           {"6.2.9-300.fc38.x86_64"},
           {"6.2.16-3-pve", "#1 SMP PREEMPT_DYNAMIC PVE 6.2.16-3 (2023-06-17T05:58Z)"},
           {"5.14.0-362.8.1.el9_3.x86_64"},
           {"6.0.12-arch1-1"},
           {"6.1.35"},
           {"6.1"},
           {"6.3.9+"},
       }) {
    EXPECT_THAT(Message(CheckKernelIsSafe(kernel)),
                testing::AllOf(testing::HasSubstr("lock up"), testing::HasSubstr("; upgrade")))
        << kernel.release;
  }
}

TEST(CheckKernelIsSafe, AdmitsThoseBeforeTheBugAndAfterItsFix) {
  for (const KernelIdentity& kernel : std::vector<KernelIdentity>{
           {"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)"},
           {"6.1.0-28-cloud-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.119-1 (2024-11-22)"},
           {"6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)"},
           {"6.12.38+deb13-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.12.38-1 (2025-07-16)"},
           {"6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.79"},
           {"6.8.0-45-generic", "#45~22.04.1-Ubuntu SMP",
            "Ubuntu 6.8.0-45.45~22.04.1-generic 6.8.12"},
           {"6.1.38-59.109.amzn2023.x86_64"},
           {"5.14.0-284.11.1.el9_2.x86_64"},
           {"5.14.0-427.13.1.el9_4.x86_64"},
           {"5.14.0-503.el9.x86_64"},
           {"5.18.19"},
           {"6.1.36"},
           {"6.1.100+"},
           {"6.3.10"},
           {"6.4.0-rc1"},
           {"6.10.2"},
           {"7.0"},
       }) {
    EXPECT_EQ(Message(CheckKernelIsSafe(kernel)), "") << kernel.release;
  }
}

TEST(CheckKernelIsSafe, TakesNoOtherNumberForThePatchLevel) {
  EXPECT_FALSE(CheckKernelIsSafe({"6.1.0-9-custom", "#1 SMP gcc 12.2.40 Debian 6.12.38-1"}).ok());
  EXPECT_FALSE(CheckKernelIsSafe({"6.1.20", "#1 SMP Debian 6.1.90-1"}).ok());
}

}  // namespace
}  // namespace everflame
