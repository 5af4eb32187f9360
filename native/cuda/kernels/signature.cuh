// Goes before a user's source, so that the compiler itself says what a kernel's parameters are.
//
// Each becomes a number, in the template arguments of a kernel whose mangled name NVRTC reports.
// src/user/signature.rs reads them. The names are long so that no macro of the user's meets them.

namespace firesteel_signature {

// The size of a number, and 0x10 if it is an integer or 0x20 if it is not. 0 for any other type.
template <class FiresteelT>
struct firesteel_number {
  static constexpr unsigned firesteel_code = 0;
};

#define FIRESTEEL_NUMBER(type, kind)                                \
  template <>                                                       \
  struct firesteel_number<type> {                                   \
    static constexpr unsigned firesteel_code = kind | sizeof(type); \
  };
FIRESTEEL_NUMBER(bool, 0x10)
FIRESTEEL_NUMBER(char, 0x10)
FIRESTEEL_NUMBER(signed char, 0x10)
FIRESTEEL_NUMBER(unsigned char, 0x10)
FIRESTEEL_NUMBER(short, 0x10)
FIRESTEEL_NUMBER(unsigned short, 0x10)
FIRESTEEL_NUMBER(int, 0x10)
FIRESTEEL_NUMBER(unsigned, 0x10)
FIRESTEEL_NUMBER(long, 0x10)
FIRESTEEL_NUMBER(unsigned long, 0x10)
FIRESTEEL_NUMBER(long long, 0x10)
FIRESTEEL_NUMBER(unsigned long long, 0x10)
FIRESTEEL_NUMBER(float, 0x20)
FIRESTEEL_NUMBER(double, 0x20)
#undef FIRESTEEL_NUMBER

// 1 for void and for incomplete types.
template <class FiresteelT, class = char>
struct firesteel_alignment {
  static constexpr unsigned firesteel_code = 1;
};

template <class FiresteelT>
struct firesteel_alignment<FiresteelT, decltype(char(sizeof(FiresteelT)))> {
  static constexpr unsigned firesteel_code = alignof(FiresteelT);
};

// From the lowest bits: the number's code, 0x40 for a pointer, 0x80 if that is to const, and then
// a value's size or the alignment that a pointer needs.
template <class FiresteelT>
struct firesteel_parameter {
  static constexpr unsigned firesteel_code =
      firesteel_number<FiresteelT>::firesteel_code | sizeof(FiresteelT) << 8;
};

template <class FiresteelT>
struct firesteel_parameter<FiresteelT*> {
  static constexpr unsigned firesteel_code = firesteel_number<FiresteelT>::firesteel_code | 0x40 |
                                             firesteel_alignment<FiresteelT>::firesteel_code << 8;
};

template <class FiresteelT>
struct firesteel_parameter<const FiresteelT*> {
  static constexpr unsigned firesteel_code =
      firesteel_parameter<FiresteelT*>::firesteel_code | 0x80;
};

template <class FiresteelT>
struct firesteel_parameter<volatile FiresteelT*> : firesteel_parameter<FiresteelT*> {};

template <class FiresteelT>
struct firesteel_parameter<const volatile FiresteelT*> : firesteel_parameter<const FiresteelT*> {};

// A reference is passed as an address. CUDA refuses rvalue references here.
template <class FiresteelT>
struct firesteel_parameter<FiresteelT&> : firesteel_parameter<FiresteelT*> {};

template <unsigned... FiresteelCodes>
struct firesteel_codes {};

template <class... FiresteelT>
__device__ firesteel_codes<firesteel_parameter<FiresteelT>::firesteel_code...> firesteel_describe(
    void (*)(FiresteelT...));

template <class FiresteelT>
__global__ void firesteel_report() {}

}  // namespace firesteel_signature
