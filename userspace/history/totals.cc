#include "userspace/history/totals.h"

#include "userspace/profile/importer.h"
#include "userspace/profile/time/episodes.h"
#include "userspace/profile/time/moments.h"

namespace everflame {

Profile TotalsOf(const Profile& window) {
  ProfileBuilder builder(window.types);
  ProfileImporter importer(window, builder);
  WaitReader waits(window);
  const Profile::Id no_stack = builder.AddStack({});
  for (const Profile::Sample& sample : window.samples) {
    Profile::Id stack = no_stack;
    if (waits.Matters(sample) && IsDated(sample)) {
      stack = importer.ImportStack(sample.stack);
    } else if (waits.Matters(sample) && waits.StateOf(sample).is_caused_by_stack() &&
               !waits.SiteOf(sample).empty()) {
      const Profile::Id site = builder.AddNamedLocation(waits.SiteOf(sample));
      stack = builder.AddStack({&site, 1});
    }
    const Profile::Id row =
        builder.AddSample(stack, importer.ImportLabels(sample.labels), sample.values);
    if (waits.WaitedNs(sample) > 0) builder.AddMoments(row, sample.moments);
  }
  Profile totals = std::move(builder).Build();
  CopyHeader(window, totals);
  return totals;
}

}  // namespace everflame
