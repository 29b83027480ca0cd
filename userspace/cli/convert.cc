#include "userspace/cli/convert.h"

#include "userspace/base/text.h"
#include "userspace/cli/inputs.h"
#include "userspace/cli/outputs.h"
#include "userspace/cli/selection.h"

namespace everflame {

absl::StatusOr<int> RunConvert(const ConvertFlags& flags) {
  ASSIGN_OR_RETURN(const View view, ParseView(flags.view));
  ASSIGN_OR_RETURN(const Outputs outputs, PlanOutputs(flags.outputs));
  ASSIGN_OR_RETURN(const Profile merged, LoadMergedInputs(flags.inputs, flags.cut));
  RETURN_IF_ERROR(CheckSelector(view.selector, {&merged}));
  RETURN_IF_ERROR(WriteOutputs(outputs, merged, view, BaseName(flags.inputs[0])));
  return 0;
}

}  // namespace everflame
