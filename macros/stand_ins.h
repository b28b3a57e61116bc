// Holders for the members of Combine's classes. ROOT fills the members that a stored class has too,
// and rooflow then puts stock nodes in their place, so they are never evaluated.
//
// Each stored layout gets its own number. The names are short because one takes the place of a
// class's name in the stored bytes, and must be just as long.

#include <RooAbsPdf.h>
#include <RooCrystalBall.h>
#include <RooListProxy.h>
#include <RooRealProxy.h>

#include <string>
#include <vector>

template <long Layout>
struct RfPdf : RooAbsPdf {
   RooRealProxy x, _x, xp, mean, width, alpha1, n1, alpha2, n2, c;
   RooListProxy _coefList, pars, _coeffList;
   std::vector<double> bins;
   std::vector<std::vector<double>> _diffs, _sums;
   double _smoothRegion = 0;

   TObject *clone(const char *) const override { return nullptr; }
   double evaluate() const override { return 0; }
   ClassDefInlineOverride(RfPdf, 1000);
};

template <long Layout>
struct RfCry : RooCrystalBall {
   ClassDefInlineOverride(RfCry, 1000);
};

template <long Layout>
struct RfFun : RooAbsReal {
   RooRealProxy xvar_;
   std::vector<double> x_, y_;
   std::string type_;

   TObject *clone(const char *) const override { return nullptr; }
   double evaluate() const override { return 0; }
   ClassDefInlineOverride(RfFun, 1000);
};
