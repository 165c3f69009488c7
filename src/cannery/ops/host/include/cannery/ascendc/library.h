// The element-wise library functions whose overloads follow no common form.
#pragma once

#include "operations.h"

CANNERY_LIBRARY_FORMS(Power, (typename T),
                      (const LocalTensor<T>& dst, const LocalTensor<T>& src,
                       host::Scalar<T> exponent),
                      src, with_scalar<host::operations::Power>(dst, src, exponent))
CANNERY_LIBRARY_FORMS(Power, (typename T),
                      (const LocalTensor<T>& dst, host::Scalar<T> base, const LocalTensor<T>& src),
                      src,
                      unary<host::operations::Power, host::Sources::kScalarTensor>(dst, src, &base))

namespace AscendC {

// The precise variant, whose option is the length of its series.
template <typename T, uint8_t terms, bool isReuseSource = false,
          std::enable_if_t<(terms > 1), int> = 0>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, CANNERY_SITE) {
  Exp(dst, src, count, site);
}

template <typename T, uint8_t terms, bool isReuseSource = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
         uint32_t count, CANNERY_SITE) {
  Exp(dst, src, count, site);
}

template <typename T, typename U, bool isReuseSource = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, host::Scalar<U> scalar,
          const LocalTensor<uint8_t>&, uint32_t count, CANNERY_SITE) {
  Axpy(dst, src, scalar, count, site);
}

template <typename T, bool isSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, host::Scalar<T> places,
                host::Mask mask, uint8_t repeatTime, const UnaryRepeatParams& params, bool roundEn,
                CANNERY_SITE) {
  host::Instruction shift =
      roundEn && std::is_signed_v<T>
          ? host::with_scalar<host::operations::RoundedShift>(dst, src, places)
          : host::with_scalar<host::operations::ShiftRight>(dst, src, places);
  host::execute_masked({"ShiftRight", site}, host::strided(shift, params), mask, repeatTime,
                       isSetMask);
}

template <typename T, bool isReuseSource = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
           host::Scalar<T> beta, CANNERY_SITE) {
  host::execute_counted({"Swish", site}, host::with_scalar<host::operations::Swish>(dst, src, beta),
                        count);
}

#define CANNERY_CLAMP(Name, Operation)                                                             \
  template <typename T, bool isReuseSource = false>                                                \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, host::Scalar<T> bound,           \
            uint32_t count, CANNERY_SITE) {                                                        \
    host::execute_counted({#Name, site},                                                           \
                          host::with_scalar<host::operations::Operation>(dst, src, bound), count); \
  }                                                                                                \
  template <typename T, bool isReuseSource = false>                                                \
  void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,     \
            host::Scalar<T> bound, uint32_t count, CANNERY_SITE) {                                 \
    Name(dst, src, bound, count, site);                                                            \
  }
CANNERY_CLAMP(ClampMin, Max)
CANNERY_CLAMP(ClampMax, Min)
#undef CANNERY_CLAMP

template <typename T>
void Clamp(const LocalTensor<T>& dst, const LocalTensor<T>& src, host::Scalar<T> least,
           host::Scalar<T> most, uint32_t count, CANNERY_SITE) {
  ClampMin(dst, src, least, count, site);
  ClampMax(dst, dst, most, count, site);
}

// `dst = a + b` and its kin work on the whole of dst.
#define CANNERY_TENSOR_OPERATOR(symbol, Name)                                                \
  template <typename T>                                                                      \
  auto operator symbol(const LocalTensor<T>& a, const LocalTensor<T>& b) {                   \
    return host::Deferred{                                                                   \
        [a, b](const auto& dst, host::Site site) { Name(dst, a, b, dst.GetSize(), site); }}; \
  }
CANNERY_TENSOR_OPERATOR(+, Add)
CANNERY_TENSOR_OPERATOR(-, Sub)
CANNERY_TENSOR_OPERATOR(*, Mul)
CANNERY_TENSOR_OPERATOR(/, Div)
CANNERY_TENSOR_OPERATOR(&, And)
CANNERY_TENSOR_OPERATOR(|, Or)
#undef CANNERY_TENSOR_OPERATOR

}  // namespace AscendC
