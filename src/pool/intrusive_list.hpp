#pragma once

#include <cstddef>

namespace millrace::detail {

template <class T>
class intrusive_list;

/// The base of a T that can be in one intrusive_list<T> at a time.
template <class T>
class list_node {
 public:
  // NOLINTBEGIN(bugprone-crtp-constructor-accessibility): it never casts itself to T.
  list_node() noexcept = default;
  list_node(const list_node&) = delete;
  // NOLINTEND(bugprone-crtp-constructor-accessibility)
  list_node& operator=(const list_node&) = delete;

  [[nodiscard]] bool is_linked() const noexcept { return is_linked_; }
  [[nodiscard]] T* next() const noexcept { return next_; }
  [[nodiscard]] T* previous() const noexcept { return previous_; }

 private:
  friend intrusive_list<T>;

  T* previous_ = nullptr;
  T* next_ = nullptr;
  bool is_linked_ = false;
};

/// A list whose elements are their own links, so that joining it can't fail. It owns none of them.
template <class T>
class intrusive_list {
 public:
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Null if the list is empty.
  [[nodiscard]] T* first() const noexcept { return first_; }
  [[nodiscard]] T* last() const noexcept { return last_; }

  void push_back(T& added) noexcept {
    added.previous_ = last_;
    added.next_ = nullptr;
    added.is_linked_ = true;
    (last_ != nullptr ? last_->next_ : first_) = &added;
    last_ = &added;
    ++size_;
  }

  void erase(T& removed) noexcept {
    (removed.previous_ != nullptr ? removed.previous_->next_ : first_) = removed.next_;
    (removed.next_ != nullptr ? removed.next_->previous_ : last_) = removed.previous_;
    removed.is_linked_ = false;
    --size_;
  }

 private:
  T* first_ = nullptr;
  T* last_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace millrace::detail
