// A pass plugin for patterns.py. The pass canonicalizes, and prints each pattern and how often it fired.

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace {
struct Firings : RewriterBase::Listener {
  llvm::DenseMap<const Pattern *, unsigned> counts;
  void notifyPatternEnd(const Pattern &pattern, LogicalResult status) override {
    counts[&pattern] += succeeded(status);
  }
};

struct CountPatterns : PassWrapper<CountPatterns, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CountPatterns)
  StringRef getArgument() const override { return "count-patterns"; }

  void runOnOperation() override {
    MLIRContext *context = &getContext();
    RewritePatternSet set(context);
    for (Dialect *dialect : context->getLoadedDialects())
      dialect->getCanonicalizationPatterns(set);
    for (RegisteredOperationName op : context->getRegisteredOperations())
      op.getCanonicalizationPatterns(set, context);
    SmallVector<const Pattern *> all;
    for (auto &pattern : set.getNativePatterns())
      all.push_back(pattern.get());
    FrozenRewritePatternSet frozen(std::move(set));

    Firings firings;
    GreedyRewriteConfig config;
    config.setUseTopDownTraversal(true).setRegionSimplificationLevel(GreedySimplifyRegionLevel::Normal);
    config.setListener(&firings);
    (void)applyPatternsGreedily(getOperation(), frozen, config);
    for (const Pattern *pattern : all)
      if (std::optional<OperationName> root = pattern->getRootKind())
        llvm::errs() << "pattern\t" << *root << "\t" << pattern->getDebugName() << "\t"
                     << firings.counts.lookup(pattern) << "\n";
  }
};
} // namespace

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "count-patterns", "1", [] { PassRegistration<CountPatterns>(); }};
}
