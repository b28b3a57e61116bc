// Asymptotic CLs limits from a saved workspace, in plain ROOT:
//
//    root -l -b -q 'macros/limit.C("model.root")'
//
// Each limit is a root of AsymptoticCalculator's CLs, with the statistic q-tilde. A fixed scan would
// return its own grid or the end of its range.

#include <Math/BrentRootFinder.h>
#include <Math/Functor.h>
#include <RooAbsPdf.h>
#include <RooMsgService.h>
#include <RooRealVar.h>
#include <RooStats/AsymptoticCalculator.h>
#include <RooStats/HypoTestResult.h>
#include <RooStats/ModelConfig.h>
#include <RooStats/RooStatsUtils.h>
#include <RooWorkspace.h>
#include <TFile.h>
#include <TSystem.h>

#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <tuple>
#include <utility>

namespace {

void fail(const char *message)
{
   std::fprintf(stderr, "limit.C: %s\n", message);
   gSystem->Exit(2);
}

// Where a falling CLs curve reaches alpha, between 0 and the end of the POI's range.
double crossing(const std::function<double(double)> &cls, double alpha, double guess, double end)
{
   auto excess = [&](double value) { return cls(value) - alpha; };
   double low = guess, high = guess;
   while (excess(high) > 0) {
      if (high >= end)
         fail("a limit lies beyond the range of the POI; widen the range");
      low = high;
      high = std::min(2 * high, end);
   }
   for (int halvings = 0; !(excess(low) > 0); ++halvings) {
      if (halvings > 100)
         fail("CLs is not a number at any value of the POI; check that the model fits the data");
      high = low;
      low /= 2;
   }
   if (std::isnan(excess(high)))
      fail("CLs is not a number near the limit, since its p-values underflow; use rooflow");
   ROOT::Math::Functor1D function(excess);
   ROOT::Math::BrentRootFinder finder;
   finder.SetNpx(2);
   finder.SetFunction(function, low, high);
   if (!finder.Solve(100, 1e-4 * high, 1e-4))
      fail("the search for a limit did not converge; check that the model fits the data");
   return finder.Root();
}

} // namespace

void limit(const char *fileName, double cl = 0.95, const char *workspaceName = "w",
           const char *configName = "ModelConfig", const char *dataName = "obsData")
{
   using RooStats::AsymptoticCalculator;
   using RooStats::ModelConfig;

   std::unique_ptr<TFile> file{TFile::Open(fileName)};
   auto *workspace = file ? file->Get<RooWorkspace>(workspaceName) : nullptr;
   if (!workspace)
      fail(Form("%s has no workspace \"%s\"; check the file and the name", fileName, workspaceName));
   auto *stored = dynamic_cast<ModelConfig *>(workspace->obj(configName));
   RooAbsData *data = workspace->data(dataName);
   if (!stored || !data)
      fail(Form("the workspace needs a ModelConfig \"%s\" and data \"%s\"", configName, dataName));
   if (!stored->GetParametersOfInterest() || stored->GetParametersOfInterest()->empty())
      fail("the ModelConfig has no parameter of interest; add a signal");
   if (!(cl > 0.5 && cl < 1))
      fail("the confidence level must lie between 0.5 and 1");

   RooMsgService::instance().setGlobalKillBelow(RooFit::FATAL);
   AsymptoticCalculator::SetPrintLevel(-1);

   // q-tilde needs the bound at 0 in the fits, not only in the formulas.
   auto &poi = static_cast<RooRealVar &>(*stored->GetParametersOfInterest()->first());
   const double end = poi.getMax();
   const double guess = std::min(poi.hasError() ? 2 * poi.getError() : 1.0, end / 2);
   poi.setConstant(false);
   poi.setMin(0);

   ModelConfig signal(*stored), background(*stored);
   for (auto [config, name, value] : {std::tuple{&background, "limit_b", 0.0}, std::tuple{&signal, "limit_sb", guess}}) {
      config->SetName(name);
      config->SetParametersOfInterest(RooArgSet(poi));
      poi.setVal(value);
      config->SetSnapshot(RooArgSet(poi));
   }
   AsymptoticCalculator calculator(*data, background, signal);
   calculator.SetOneSided(true);
   calculator.SetQTilde(true);

   // The six curves share their tests.
   std::map<double, std::pair<double, double>> tested;
   auto pValues = [&](double value) {
      if (!tested.count(value)) {
         poi.setVal(value);
         signal.SetSnapshot(RooArgSet(poi));
         std::unique_ptr<RooStats::HypoTestResult> result{calculator.GetHypoTest()};
         if (!result)
            fail("AsymptoticCalculator gave no result; check that it can make Asimov data for this model");
         tested[value] = {result->NullPValue(), result->AlternatePValue()};
      }
      return tested[value];
   };

   auto observed = [&](double value) { return pValues(value).first / pValues(value).second; };
   std::printf("%g%% CLs upper limits on %s\n", 100 * cl, poi.GetName());
   std::printf("observed          %.5g\n", crossing(observed, 1 - cl, guess, end));
   for (int sigmas = -2; sigmas <= 2; ++sigmas) {
      // The two p-values give back the square root of the statistic on Asimov data.
      auto expected = [&](double value) {
         const auto [null, alternative] = pValues(value);
         const double asimov = RooStats::PValueToSignificance(null) - RooStats::PValueToSignificance(alternative);
         return RooStats::SignificanceToPValue(asimov - sigmas) / RooStats::SignificanceToPValue(-sigmas);
      };
      std::printf("expected %+d sigma %.5g\n", sigmas, crossing(expected, 1 - cl, guess, end));
   }
}
